"""Recovers a damaged journal.

Lost events are rebuilt where other lines or the folder's files prove them. A run that may have lost
a result is in doubt, and `resume` retrains it. A final `Recovered` event says which and why.
"""

from collections.abc import Iterator
from itertools import count
from pathlib import Path

from trainables.common import atomic
from tuner.results import events, journal
from tuner.results.events import Event, Redo, RunEvent
from tuner.results.journal import Damage
from tuner.results.recovery import confirmation, from_files, trials
from tuner.results.recovery.replay import Replay, Unrecoverable
from tuner.results.trial_record import ACTIVE_STATES, Key, TrialRecord

PROGRESS = events.Reported | events.Restored | events.Promoted | events.Ended
NEED_REOPENING = (
    *(events.Changed, events.SearchResumed, events.TrialAdded, events.Requeued, events.Started),
    *(events.ConfirmationPlanned, events.ConfirmationRunAdded),
)
MAX_LINES_NAMED = 5


def recovered_events(folder: Path) -> Iterator[Event]:
    """The journal's events, with lost ones rebuilt. The file is not changed."""
    if journal.is_intact(folder):
        return journal.read_events(folder)
    return iter(_replay_all(Replay(folder)))


def repair(folder: Path, locked: journal.Journal) -> None:
    """Rewrites a damaged journal, without the progress of the runs that must start again."""
    if journal.is_intact(folder):
        return
    replay, path = Replay(folder), folder / journal.FILE_NAME
    recovered = _replay_all(replay)

    def is_void(event: Event) -> bool:
        if isinstance(event, events.Checkpointed):  # a run's files were removed when it ended
            return event.run in replay.doubts
        return isinstance(event, PROGRESS) and event.run in replay.from_the_start

    if replay.is_damaged and isinstance(summary := recovered[-1], events.Recovered):
        names = (path.with_name(f"{path.name}.damaged-{number}") for number in count(1))
        backup = next(name for name in names if not name.exists())
        atomic.write_atomically(backup, path.read_bytes())
        summary.notice += f" The damaged journal is kept as {backup.name}."
        with atomic.replacing(path.resolve()) as draft:
            locked.move_to(draft, (event for event in recovered if not is_void(event)))


def _replay_all(replay: Replay) -> list[Event]:
    first = replay.begin()
    for place, entry in enumerate(replay.entries):
        replay.place = place
        if isinstance(entry, Damage):
            replay.last_gap = place if entry.lost else replay.last_gap
        elif entry is not first:
            try:
                _replay_event(replay, entry)
            except (Unrecoverable, AttributeError, LookupError, TypeError, ValueError):
                replay.unfinished.append(f"all that came after event {len(replay.out)}")
                _restore_changes(replay)
                break
    else:
        replay.place = len(replay.entries)
        _restore_at_end(replay)
    return [*replay.out, _summarize(replay)] if replay.is_damaged else replay.out


def _replay_event(replay: Replay, event: Event) -> None:
    replay.unnumbered = event.seq is None
    if replay.last_gap >= 0 or replay.unnumbered:
        trials.restore_completion(replay, event)
        _restore_prerequisites(replay, event)
        if isinstance(event, RunEvent) and not isinstance(event, events.TrialAdded):
            trials.check_event(replay, _find_or_restore(replay, event.run), event)
    replay.add(event)
    if isinstance(event, RunEvent):
        replay.last_seen[event.run] = replay.place
        if isinstance(event, events.Reported) or event.run not in replay.last_report:
            replay.last_report[event.run] = replay.place


def _restore_at_end(replay: Replay) -> None:
    trials.restore_completion(replay, None)
    record, has_gap = replay.record, replay.last_gap >= 0
    if has_gap and not replay.unnumbered and (code := from_files.code(record)):
        replay.restore("the version of the code, from its copy", code)
    for trial in record.trials if record.searched and has_gap else ():
        if trial.interrupted and not trial.redo:  # the lost line is an earlier `Recovered`
            replay.doubts.setdefault(trial.key, Redo())
    if has_gap or len(record.trials) > record.study.get("trials", 1):
        _restore_changes(replay)


def _restore_changes(replay: Replay) -> None:
    if replay.of_kind(events.Reopened) and (changes := from_files.changes(replay.record)):
        replay.restore("what resume changed, from study.yaml", events.Changed(changes))


def _restore_prerequisites(replay: Replay, event: Event) -> None:
    """Rebuilds the lost events that must have come before `event`."""
    record = replay.record
    if isinstance(replay.out[-1], events.Stopped) and isinstance(event, NEED_REOPENING):
        replay.restore("that the study was resumed", events.Reopened())
    match event:
        case events.TrialAdded():
            trials.restore_search_resumed(replay)
            trials.restore_trials(replay, event.run)
            if event.run != len(record.trials):
                raise Unrecoverable
        case events.SearchEnded():
            trials.end_trials(replay, event)
        case events.ConfirmationPlanned():
            trials.restore_search_ended(replay)
            replay.last_run = replay.last_run if record.confirmation_runs else replay.place
        case events.ConfirmationRunAdded():
            confirmation.align_runs(replay, event)
        case events.Confirmed():
            if replay.last_gap >= 0:
                confirmation.restore_runs(replay, confirmation.count_runs(replay, event.evidence))
            confirmation.doubt_unfinished_runs(replay)
        case events.Stopped(state="finished"):
            if not record.searched:
                trials.end_trials(replay, None)
            if record.confirmation and not record.confirmation.concluded:
                confirmation.doubt_unfinished_runs(replay)
                if found := from_files.evidence(record):
                    replay.restore("the verdict, from best.yaml", events.Confirmed(found))
                else:
                    replay.unfinished.append("the confirmation's verdict")


def _find_or_restore(replay: Replay, key: Key) -> TrialRecord:
    if isinstance(key, str):
        confirmation.restore_runs(replay, int(key[1:]) + 1)
    elif key >= len(replay.record.trials):
        trials.restore_search_resumed(replay)
        trials.restore_trials(replay, key + 1)
    return replay.record.find(key)


def _summarize(replay: Replay) -> events.Recovered:
    record, plan = replay.record, replay.record.confirmation
    superseded = record.confirmation_runs[
        : len(record.confirmation_runs) - len(plan.runs) if plan else None
    ]
    for run in superseded:  # no result depends on these
        replay.doubts.pop(run.key, None)
        replay.from_the_start.discard(run.key)
    lines = sorted({one.line for one in replay.damage})
    named = [*map(str, lines[:MAX_LINES_NAMED]), *["..."] * (len(lines) > MAX_LINES_NAMED)]
    what = f"{', '.join(named)}: is damaged" if lines else " has lost a line"
    notes = [f"{journal.FILE_NAME}:{what}."]
    if replay.restored:
        notes.append(f"Recovered: {'; '.join(replay.restored)}.")
    unended = (run for run in record.all_runs if run.state in ACTIVE_STATES or run.interrupted)
    waiting = [run.key for run in unended if replay.gap_since(replay.last_seen, run)]
    doubted = [f"trial {key}" for key in dict.fromkeys([*replay.doubts, *waiting])]
    if not (replay.unfinished or doubted) and replay.last_gap == len(replay.entries) - 1:
        replay.unfinished.append("what its last line held")
    if doubted := doubted + replay.unfinished:
        notes.append(f"In doubt, so the winner may be too: {', '.join(doubted)}.")
        notes.append("`tuner resume` runs again what is in doubt.")
    else:
        notes.append("No score is in doubt.")
    redo = list(replay.doubts.items())
    return events.Recovered(
        events.FORMAT, " ".join(notes), bool(doubted), redo, time=record.updated
    )
