"""Turns the events of a damaged journal into sound ones.

What other lines or the folder's files prove is put back. A trial that may have lost a result is
in doubt, and `resume` trains it again. A last event, `recovered`, says which and why.
"""

from collections.abc import Iterator
from itertools import count
from pathlib import Path

from trainables.common import atomic
from tuner.results import journal
from tuner.results.journal import Damage, Event
from tuner.results.journal_lines import FIRST_FORMAT_WITH_CHECKSUMS
from tuner.results.recovery import remains, runs, trials
from tuner.results.recovery.replay import NewRecord, Replay, Unrecoverable
from tuner.results.trial_record import ACTIVE_STATES, Key, TrialRecord

OF_PROGRESS = ("report", "checkpoint", "restored", "promoted", "ended")
AFTER_REOPENING = ("changed", "searching", "requeued", "trial", "confirming", "retrial", "started")
MAX_LINES_NAMED = 5


def sound_events(folder: Path, new_record: NewRecord) -> Iterator[Event]:
    if journal.is_intact(folder):
        return journal.read_events(folder)
    return iter(_replayed(Replay(folder, new_record)))


def repair(folder: Path, held: journal.Journal, new_record: NewRecord) -> None:
    """Rewrites a damaged journal, without the progress of the trials that must start again."""
    if journal.is_intact(folder):
        return
    replay = Replay(folder, new_record)
    events = _replayed(replay)
    if replay.is_damaged:
        path = folder / journal.FILE_NAME
        names = (path.with_name(f"{path.name}.damaged-{number}") for number in count(1))
        kept = next(name for name in names if not name.exists())
        atomic.write_atomically(kept, path.read_bytes())
        events[-1]["notice"] += f" The damaged journal is kept as {kept.name}."
        # The checkpoints of a trial that had ended are gone.
        void = {(kind, key) for kind in OF_PROGRESS for key in replay.from_the_start}
        void |= {("checkpoint", key) for key in replay.doubts}
        sound = (event for event in events if (event["event"], event.get("trial")) not in void)
        with atomic.replacing(path.resolve()) as draft:
            held.move_to(draft, sound)


def _replayed(replay: Replay) -> list[Event]:
    """Before each event, restores what that one relies on."""
    if not replay.entries:
        return []
    first = replay.begin()
    for place, entry in enumerate(replay.entries):
        replay.place = place
        if isinstance(entry, Damage):
            replay.last_gap = replay.place if entry.lost else replay.last_gap
        elif entry is not first:
            try:
                _take(replay, entry)
            except (Unrecoverable, AttributeError, LookupError, TypeError, ValueError):
                replay.unfinished.append(f"all that came after event {len(replay.out)}")
                break
    else:
        replay.place = len(replay.entries)
        _end(replay)
    return [*replay.out, _summary(replay)] if replay.is_damaged else replay.out


def _take(replay: Replay, event: Event) -> None:
    replay.format = event.get("format", replay.format)
    replay.is_old = replay.format < FIRST_FORMAT_WITH_CHECKSUMS and "seq" not in event
    if replay.last_gap >= 0 or replay.is_old:
        trials.complete_those_done(replay, event)
        _restore_before(replay, event)
        if "trial" in event and event["event"] != "trial":
            trials.check_event(replay, _find(replay, event["trial"]), event)
    replay.add(event)
    if "trial" in event:
        replay.last_seen[event["trial"]] = replay.place
        if event["event"] in ("trial", "report") or event["trial"] not in replay.last_report:
            replay.last_report[event["trial"]] = replay.place


def _end(replay: Replay) -> None:
    trials.complete_those_done(replay, None)
    record = replay.record
    if (
        replay.last_gap >= 0
        and replay.format >= FIRST_FORMAT_WITH_CHECKSUMS
        and (code := remains.code(record))
    ):
        replay.restore("the version of the code, from its copy", "code", **code)
    outgrown = len(record.trials) > record.study.get("trials", 1)
    may_be_lost = outgrown or replay.last_gap >= 0
    for trial in record.trials if record.searched and replay.last_gap >= 0 else ():
        if trial.interrupted and not trial.redo:  # the line lost is an earlier `recovered`
            replay.doubts.setdefault(trial.key, {"steps": 0, "end": None})
    if may_be_lost and replay.of_kind("reopened") and (changes := remains.changed(record)):
        replay.restore("what resume changed, from study.yaml", "changed", study=changes)


def _restore_before(replay: Replay, event: Event) -> None:
    record, kind, before = replay.record, event["event"], replay.out[-1]["event"]
    if before == "stopped" and kind in AFTER_REOPENING:
        replay.restore("that the study was resumed", "reopened")
    finished = kind == "stopped" and event["state"] == "finished"
    if kind == "trial":
        trials.search_goes_on(replay)
        trials.restore_trials(replay, event["trial"])
        if event["trial"] != len(record.trials):
            raise Unrecoverable
    elif kind == "searched" or (finished and not record.searched):
        trials.end_trials(replay, event)
    elif kind == "confirming":
        trials.search_is_over(replay)
        replay.last_run = replay.last_run if record.confirmation_runs else replay.place
    elif kind == "retrial":
        runs.align_runs(replay, event)
    elif kind == "confirmed":
        if replay.last_gap >= 0:
            runs.restore_runs(replay, runs.runs_named(replay, event["evidence"]))
        runs.end_runs(replay)
    if finished and record.confirmation and not record.confirmation.concluded:
        runs.end_runs(replay)
        if found := remains.evidence(record):
            replay.restore("the verdict, from best.yaml", "confirmed", evidence=found)
        else:
            replay.unfinished.append("the confirmation's verdict")


def _find(replay: Replay, key: Key) -> TrialRecord:
    if isinstance(key, str):
        runs.restore_runs(replay, int(key[1:]) + 1)
    elif key >= len(replay.record.trials):
        trials.search_goes_on(replay)
        trials.restore_trials(replay, key + 1)
    return replay.record.find(key)


def _summary(replay: Replay) -> Event:
    record, plan = replay.record, replay.record.confirmation
    for run in record.confirmation_runs[
        : plan.first_run if plan else None
    ]:  # nothing rests on these
        replay.doubts.pop(run.key, None)
        replay.from_the_start.discard(run.key)
    lines = sorted({one.line for one in replay.damage})
    named = [*map(str, lines[:MAX_LINES_NAMED]), *["..."] * (len(lines) > MAX_LINES_NAMED)]
    what = f"{', '.join(named)}: is damaged" if lines else " has lost a line"
    notes = [f"{journal.FILE_NAME}:{what}."]
    if replay.restored:
        notes.append(f"Recovered: {'; '.join(replay.restored)}.")
    waiting = [
        one.key
        for one in (*record.trials, *record.confirmation_runs)
        if (one.state in ACTIVE_STATES or one.interrupted)
        and replay.gap_since(replay.last_seen, one)
    ]
    doubted = [f"trial {key}" for key in dict.fromkeys([*replay.doubts, *waiting])]
    if not (replay.unfinished or doubted) and replay.last_gap == len(replay.entries) - 1:
        replay.unfinished.append("what its last line held")
    if doubted := doubted + replay.unfinished:
        notes.append(
            f"In doubt, so the winner may be too: {', '.join(doubted)}. "
            "`tuner resume` runs again what is in doubt."
        )
    else:
        notes.append("No score is in doubt.")
    return {
        "event": "recovered",
        "time": record.updated,
        "format": journal.FORMAT,
        "notice": " ".join(notes),
        "in_doubt": bool(doubted),
        "redo": list(replay.doubts.items()),
    }
