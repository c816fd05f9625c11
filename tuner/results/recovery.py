"""Turns the events of a damaged journal into sound ones.

What other lines or the folder's files prove is put back. A trial that may have lost a result is
in doubt, and `resume` trains it again. A last event, `recovered`, says which and why.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tuner.results import files, journal, lost_reports, remains
from tuner.results.journal import Damage, Event
from tuner.results.journal_lines import FIRST_FORMAT_WITH_CHECKSUMS
from tuner.results.trial_record import UNDER_WAY, Key, TrialRecord

if TYPE_CHECKING:
    from tuner.results.record import StudyRecord

NewRecord = Callable[[Path, Event], "StudyRecord"]
Redo = dict[str, Any]
"""See `TrialRecord.redo`."""
OF_PROGRESS = ("report", "checkpoint", "restored", "promoted", "ended")
AFTER_REOPENING = ("changed", "searching", "requeued", "trial", "confirming", "retrial", "started")
MAX_LINES_NAMED = 5


def sound_events(folder: Path, new_record: NewRecord) -> Iterator[Event]:
    if journal.is_intact(folder):
        return journal.read_events(folder)
    return iter(_Recovery(folder, new_record).events())


def repair(folder: Path, held: journal.Journal, new_record: NewRecord) -> None:
    """Rewrites a damaged journal, without the progress of the trials that must start again."""
    if journal.is_intact(folder):
        return
    recovery = _Recovery(folder, new_record)
    events = recovery.events()
    if recovery.is_damaged:
        path = folder / journal.FILE_NAME
        names = (path.with_name(f"{path.name}.damaged-{number}") for number in count(1))
        kept = next(name for name in names if not name.exists())
        files.write_atomically(kept, path.read_bytes())
        events[-1]["notice"] += f" The damaged journal is kept as {kept.name}."
        again = recovery.from_the_start
        sound = (e for e in events if not (e["event"] in OF_PROGRESS and e["trial"] in again))
        with files.replacing(path.resolve()) as draft:
            held.move_to(draft, sound)


class _Unrecoverable(Exception):
    """The events from here on rest on one that nothing can stand in for."""


class _Recovery:
    """Replays the journal into a record, and mends before each event what that one relies on."""

    def __init__(self, folder: Path, new_record: NewRecord) -> None:
        self._folder, self._new_record = folder, new_record
        self._entries = list(journal.read_entries(folder))
        self._damage = [one for one in self._entries if isinstance(one, Damage)]
        self._out: list[Event] = []
        self._restored: list[str] = []
        self._doubts: dict[Key, Redo] = {}
        self.from_the_start: set[Key] = set()
        self._unfinished: list[str] = []
        """What else is in doubt, in words."""
        self._format = journal.FORMAT
        self._is_old = False
        """The line at hand has no number, so one may have been removed before it."""
        self._place, self._last_gap, self._last_run = 0, -1, -1
        self._last_report: dict[Key, int] = {}
        self._last_seen: dict[Key, int] = {}
        """These five are places in `_entries`."""
        self._last_of: dict[Key, int] = {}
        self._reported: dict[Key, list[int]] = defaultdict(list)
        for place, event in enumerate(self._entries):
            if isinstance(event, dict) and "trial" in event:
                self._last_of[event["trial"]] = place
                if event["event"] == "report":
                    self._reported[event["trial"]].append(event["steps"])
        runs = [key for key in self._last_of if isinstance(key, str)]
        self._lacks_a_run = len(runs) > len(self._of_kind("retrial"))

    @property
    def is_damaged(self) -> bool:
        return bool(self._damage or self._restored or self._doubts or self._unfinished)

    def events(self) -> list[Event]:
        if not self._entries:
            return []
        first = self._begin()
        for place, entry in enumerate(self._entries):
            self._place = place
            if isinstance(entry, Damage):
                self._last_gap = self._place if entry.lost else self._last_gap
            elif entry is not first:
                try:
                    self._take(entry)
                except (_Unrecoverable, LookupError, TypeError, ValueError):
                    self._unfinished.append(f"all that came after event {len(self._out)}")
                    break
        else:
            self._place = len(self._entries)
            self._end()
        return [*self._out, self._summary()] if self.is_damaged else self._out

    def _begin(self) -> Event:
        events = [one for one in self._entries if isinstance(one, dict)]
        first = events[0] if events else {"event": None, "time": 0.0, "seq": 0}
        if first["event"] != "created":
            line = b"".join(one.remains for one in self._damage if one.line == 1)
            format = FIRST_FORMAT_WITH_CHECKSUMS - ("seq" not in first)
            first = remains.created(self._folder, line, first["time"], format)
            self._restored.append("the study's settings, from study.yaml")
        self._record, self._format = self._new_record(self._folder, first), first["format"]
        self._out.append(first)
        return first

    def _take(self, event: Event) -> None:
        self._format = event.get("format", self._format)
        self._is_old = self._format < FIRST_FORMAT_WITH_CHECKSUMS and "seq" not in event
        if self._last_gap >= 0 or self._is_old:
            self._complete_those_done(event)
            self._mend_the_study(event)
            if "trial" in event and event["event"] != "trial":
                self._mend_the_trial(self._find(event["trial"]), event)
        self._add(event)
        if "trial" in event:
            self._last_seen[event["trial"]] = self._place
            if event["event"] in ("trial", "report") or event["trial"] not in self._last_report:
                self._last_report[event["trial"]] = self._place

    def _end(self) -> None:
        self._complete_those_done(None)
        record = self._record
        outgrown = len(record.trials) > record.study.get("trials", 1)
        may_be_lost = outgrown or (self._last_gap >= 0)
        if may_be_lost and self._of_kind("reopened") and (changes := remains.changed(record)):
            self._restore("what resume changed, from study.yaml", "changed", study=changes)

    def _gap_since(self, places: dict[Key, int], trial: TrialRecord) -> bool:
        return self._last_gap > places.get(trial.key, -1)

    def _add(self, event: Event) -> None:
        self._record.apply(event)
        self._out.append(event)

    def _restore(self, what: str, kind: str, **fields: Any) -> None:
        self._add({"event": kind, "time": self._record.updated} | fields)
        self._restored.append(what)

    def _of_kind(self, *kinds: str, start: int = 0) -> list[Event]:
        return [e for e in self._entries[start:] if isinstance(e, dict) and e["event"] in kinds]

    def _mend_the_study(self, event: Event) -> None:
        record, kind, before = self._record, event["event"], self._out[-1]["event"]
        if before == "stopped" and kind in AFTER_REOPENING:
            self._restore("that the study was resumed", "reopened")
        finished = kind == "stopped" and event["state"] == "finished"
        if kind == "trial":
            self._search_goes_on()
            self._restore_trials(event["trial"])
            if event["trial"] != len(record.trials):
                raise _Unrecoverable
        elif kind == "searched" or (finished and not record.searched):
            self._end_trials(event)
        elif kind == "confirming":
            self._search_is_over()
            self._last_run = self._last_run if record.retrials else self._place
        elif kind == "retrial":
            self._align_runs(event)
        elif kind == "confirmed":
            if self._last_gap >= 0:
                self._restore_runs(self._runs_named(event["evidence"]))
            self._end_runs()
        if finished and record.confirmation and not record.confirmation.concluded:
            self._end_runs()
            if found := remains.evidence(record):
                self._restore("the verdict, from best.yaml", "confirmed", evidence=found)
            else:
                self._unfinished.append("the confirmation's verdict")

    def _mend_the_trial(self, trial: TrialRecord, event: Event) -> None:
        kind, exposed = event["event"], self._gap_since(self._last_report, trial)
        if kind == "started" and trial.state == "paused" and not trial.interrupted:
            self._restore(f"the promotion of trial {trial.key}", "promoted", trial=trial.key)
        elif kind == "report":
            steps, all_steps = event["steps"], self._reported[trial.key]
            skipped = self._is_old and lost_reports.is_skipped(trial, steps, all_steps)
            if skipped or (exposed and lost_reports.was_due(trial, steps)):
                self._train_again(trial)
        elif kind == "checkpoint" and exposed:
            if lost_reports.was_due(
                trial, event["steps"] + lost_reports.report_every(trial.config)
            ):
                self._train_again(trial)
        elif kind == "ended":
            self._check_the_end(trial, event, exposed)
        if trial.key in self.from_the_start and kind in ("report", "promoted"):
            self._doubts[trial.key] = {"steps": event.get("steps", trial.steps + 1), "end": None}

    def _check_the_end(self, trial: TrialRecord, event: Event, exposed: bool) -> None:
        state, rung = event["state"], lost_reports.rung_in(event["reason"])
        if state == "completed":
            lacks_one, steps = not lost_reports.has_final_report(trial), trial.config["steps"] + 1
        elif rung is not None:
            lacks_one, steps = trial.steps < rung, max(trial.steps, rung)
        else:  # one that failed does so again by itself, before a report that it never made
            lacks_one, steps = exposed, trial.steps + (state in ("failed", "diverged"))
        if lacks_one and (exposed or (self._is_old and trial.began)):
            self._train_again(trial)
        if trial.key in self.from_the_start:
            end = None if state == "completed" else [state, event["reason"]]
            self._doubts[trial.key] = {"steps": steps, "end": end}

    def _train_again(self, trial: TrialRecord) -> None:
        self.from_the_start.add(trial.key)
        self._doubts[trial.key] = {"steps": trial.steps, "end": None}

    def _complete_those_done(self, coming: Event | None) -> None:
        """A trial's `ended` follows its final report at once, unless the driver dies there."""
        last = self._out[-1]
        if last["event"] not in ("report", "checkpoint") or not self._record.is_search:
            return
        trial = self._record.find(last["trial"])
        went_on = coming is not None and coming["event"] != "reopened"
        if coming and coming["event"] == "stopped":
            went_on = coming["state"] == "finished"
        is_lost = self._gap_since(self._last_seen, trial) or (self._is_old and went_on)
        is_its_last = self._last_of[trial.key] < self._place
        evaluated = trial.metrics.get("eval_return") is not None
        if is_lost and is_its_last and evaluated and lost_reports.has_final_report(trial):
            reason = "trained for all of its steps"
            if trial.steps < trial.config["steps"]:
                reason = f"reached the target score of {trial.config['target_score']:g}"
            self._restore_end(trial, "completed", reason)

    def _restore_end(self, trial: TrialRecord, state: str, reason: str) -> None:
        end = {"trial": trial.key, "state": state, "reason": reason}
        self._check_the_end(trial, end, exposed=False)
        self._restore(f"the end of trial {trial.key}", "ended", **end)

    def _end_trials(self, closing: Event) -> None:
        """The search is over, so each of its trials had ended."""
        if self._last_gap >= 0:
            later = self._of_kind("trial", start=self._place)
            self._restore_trials(later[0]["trial"] if later else None)
        for trial in self._record.trials:
            exposed = self._gap_since(self._last_seen, trial)
            if self._last_of.get(trial.key, -1) > self._place or not (exposed or self._is_old):
                continue
            if trial.state == "paused" and not trial.interrupted:
                if closing["event"] == "searched" and (self._is_old or not closing["cut_short"]):
                    self._restore_end(trial, "pruned", f"{trial.reason}, and it was never promoted")
            elif trial.state in UNDER_WAY or (trial.interrupted and exposed):
                self._doubts.setdefault(trial.key, {"steps": 0, "end": None})

    def _end_runs(self) -> None:
        plan = self._record.confirmation
        for run in self._record.retrials[plan.first_run :] if plan else ():
            if run.state in UNDER_WAY and (self._is_old or self._gap_since(self._last_seen, run)):
                self._doubts.setdefault(run.key, {"steps": 0, "end": None})

    def _search_goes_on(self) -> None:
        if self._record.searched or self._record.confirmation:
            self._restore("that the search went on", "searching")

    def _search_is_over(self) -> None:
        """Only `confirm` begins before the search's end, and it reopens the study first."""
        record, before = self._record, self._out[-1]["event"]
        if record.searched or record.confirmation or before in ("reopened", "stopped"):
            return
        if self._is_old and any(one.state in UNDER_WAY for one in record.trials):
            return
        cut_short = bool(record.study.get("time_limit")) and (
            len(record.trials) < record.study["trials"]
        )
        fields = {"cut_short": cut_short, "warnings": [], "bounds": {}}
        self._end_trials({"event": "searched"} | fields)
        self._restore("the end of the search, without its advice", "searched", **fields)

    def _find(self, key: Key) -> TrialRecord:
        if isinstance(key, str):
            self._restore_runs(int(key[1:]) + 1)
        elif key >= len(self._record.trials):
            self._search_goes_on()
            self._restore_trials(key + 1)
        return self._record.find(key)

    def _restore_trials(self, total: int | None) -> None:
        """Up to `total` in all, or as many as the folder has."""
        record = self._record
        while total is None or len(record.trials) < total:
            searched = {name for event in self._of_kind("trial") for name in event["searched"]}
            if not (fields := remains.trial(record, searched)):
                return
            self._restore(f"trial {fields['trial']}, from its config.yaml", "trial", **fields)

    def _align_runs(self, event: Event) -> None:
        """Runs are numbered by their order, so a lost one would shift all that follow."""
        record = self._record
        if self._last_gap > self._last_run or self._lacks_a_run:
            number = len(record.retrials)
            while (found := remains.retrial(record, number)) != (event["of"], event["seed"]):
                if found is None and self._lacks_a_run:
                    raise _Unrecoverable
                if found is None:
                    number = 0
                    break
                number += 1
            self._restore_runs(number)
        self._restore_plan(event["seed"])
        self._last_run = self._place

    def _runs_named(self, evidence: dict[str, Any]) -> int:
        """How many runs there must be, for the evidence to have all of its seeds."""
        plan = self._record.confirmation
        parts = [evidence, *evidence["candidates"]]
        total = sum(len(part["seeds"]) + len(part["failed_seeds"]) for part in parts)
        return plan.first_run + total if plan else 0

    def _restore_runs(self, total: int) -> None:
        record = self._record
        while (number := len(record.retrials)) < total:
            if not (found := remains.retrial(record, number)):
                raise _Unrecoverable
            of, seed = found
            purpose = "publishing" if seed in self._restore_plan(seed) else "choosing"
            what = f"run c{number}, from its config.yaml"
            self._restore(what, "retrial", of=of, seed=seed, purpose=purpose)

    def _restore_plan(self, seed: int) -> list[int]:
        """Makes sure of an open confirmation that has `seed`. Returns its seeds for publishing."""
        record, plan = self._record, self._record.confirmation
        if plan and seed in (*plan.choosing, *plan.publishing):
            if plan.concluded:
                self._restore("that the confirmation went on", "extended")
            return plan.publishing
        self._search_is_over()
        runs, found = [], None
        for event in self._of_kind("retrial", "confirmed", "confirming", start=self._place):
            if event["event"] != "retrial":
                found = event.get("evidence", {"candidates": [], "seeds": [], "failed_seeds": []})
                break
            runs.append(event)
        if found is None:  # what it had yet to run is unknown, so it is planned anew
            raise _Unrecoverable
        seeds = defaultdict(list, publishing=found["seeds"] + found["failed_seeds"])
        for part in found["candidates"]:
            seeds["choosing"] += part["seeds"] + part["failed_seeds"]
        for run in runs:
            seeds[run["purpose"]].append(run["seed"])
        candidates = [part["trial"] for part in found["candidates"]]
        baseline = next(
            (one for one in candidates if record.trials[one].origin == "baseline"), None
        )
        fields = {key: list(dict.fromkeys(seeds[key])) for key in ("choosing", "publishing")}
        what = "the plan of a confirmation"
        self._restore(what, "confirming", candidates=candidates, baseline=baseline, **fields)
        return fields["publishing"]

    def _summary(self) -> Event:
        record, plan = self._record, self._record.confirmation
        for run in record.retrials[: plan.first_run if plan else None]:  # nothing rests on these
            self._doubts.pop(run.key, None)
            self.from_the_start.discard(run.key)
        lines = sorted({one.line for one in self._damage})
        where = ", ".join(map(str, lines[:MAX_LINES_NAMED])) + ", ..." * (
            len(lines) > MAX_LINES_NAMED
        )
        notes = [
            f"{journal.FILE_NAME}:{where}: is damaged."
            if lines
            else f"{journal.FILE_NAME}: has lost a line."
        ]
        if self._restored:
            notes.append(f"Recovered: {'; '.join(self._restored)}.")
        waiting = [
            one.key
            for one in (*record.trials, *record.retrials)
            if (one.state in UNDER_WAY or one.interrupted) and self._gap_since(self._last_seen, one)
        ]
        doubted = [f"trial {key}" for key in dict.fromkeys([*self._doubts, *waiting])]
        if not (self._unfinished or doubted) and self._last_gap == len(self._entries) - 1:
            self._unfinished.append("what its last line held")
        if doubted := doubted + self._unfinished:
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
            "redo": list(self._doubts.items()),
        }
