"""Replays a damaged journal, and before each event rebuilds the lost ones that it proves."""

import math
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

from tuner.results import events, journal
from tuner.results.events import End, Event, Redo, RunEvent
from tuner.results.growth import LIMITS
from tuner.results.journal import Damage
from tuner.results.record import StudyRecord
from tuner.results.recovery import from_files, lost_reports
from tuner.results.recovery.from_requests import LostRequests
from tuner.results.trial_record import ABLATION, ACTIVE_STATES, UNFINISHED, Key, TrialRecord
from tuner.space import SECTIONS

NEED_REOPENING = (
    *(events.Changed, events.SearchResumed, events.TrialAdded, events.Requeued, events.Started),
    *(events.ConfirmationPlanned, events.ConfirmationRunAdded),
)
EDITABLE = (*SECTIONS, *LIMITS)
MAX_LINES_NAMED = 5
T = TypeVar("T")


class Replay:
    """`out` has the recovered events. If there was any damage, the last of them is `summary`."""

    def __init__(self, folder: Path) -> None:
        self._entries = entries = _without_damaged_ablations(list(journal.read_entries(folder)))
        carried = (getattr(entry, "request", None) for entry in entries)
        self._requests = LostRequests(folder, {one["number"] for one in carried if one})
        self._restored: list[str] = []
        self._unfinished: list[str] = []
        """What is in doubt besides runs, in words."""
        self._unended: list[Key] = []
        # The following are indices into `_entries`.
        self._place, self._last_gap = 0, -1
        self._last_report: dict[Key, int] = {}
        self._last_seen: dict[Key, int] = {}
        self._final = {e.run: i for i, e in enumerate(entries) if isinstance(e, RunEvent)}
        runs = max((int(key[1:]) + 1 for key in map(str, self._final) if key[0] == "c"), default=0)
        self._lacks_a_run = runs > len(self._of_kind(events.ConfirmationRunAdded))

        first = next(iter(self._of_kind(Event)), None)
        self._unnumbered = first is not None and first.seq is None
        """Whether the current line has no number, so that a missing line would not show."""
        if not isinstance(first, events.Created):
            line = b"".join(one.remains for one in self._of_kind(Damage) if one.line == 1)
            first = from_files.created(folder, line, first)
            self._restored.append("the study's settings, from study.yaml")
        self._record, self.out = StudyRecord(folder, first), list[Event]([first])
        self._reports = lost_reports.LostReports(self._record.objective)
        self._replay()
        plan = self._record.confirmation
        self._relevant = {run.key for run in (*self._record.trials, *(plan.runs if plan else ()))}
        self.from_the_start = self._reports.runs & self._relevant
        self.summary = self._summarize()
        self.out += [self.summary] if self.summary else []

    def _replay(self) -> None:
        record = self._record
        for place, entry in enumerate(self._entries):
            self._place = place
            if isinstance(entry, Damage):
                self._last_gap = place if entry.lost else self._last_gap
            elif entry is not self.out[0]:
                try:
                    self._replay_event(entry)
                except (AttributeError, LookupError, TypeError, ValueError):  # nothing proves it
                    self._unfinished.append(f"all that came after event {len(self.out)}")
                    break
        else:
            self._restore_at_end()
        has_lost = self._last_gap >= 0 or self._unfinished
        has_grown = len(record.trials) > (record.study.get("trials", 1) or math.inf)
        resumed = (has_lost or has_grown) and self._of_kind(events.Reopened)
        if resumed and (changes := from_files.changes(record)):
            self._restore("what resume changed, from study.yaml", events.Changed(changes))
        for request in self._requests.of("edit") if has_lost else ():
            edited = events.Changed(from_files.changes(record, EDITABLE), request=request)
            self._restore(f"request {request['number']}, from study.yaml", edited)

    def _replay_event(self, event: Event) -> None:
        self._unnumbered = event.seq is None
        if (self._last_gap >= 0 or self._unnumbered) and not _is_of_an_ablation(event):
            self._restore_before(event)
        self._record.apply(event)
        self.out.append(event)
        if isinstance(event, RunEvent):
            self._last_seen[event.run] = self._place
            if isinstance(event, events.Reported) or event.run not in self._last_report:
                self._last_report[event.run] = self._place

    def _restore_before(self, event: Event) -> None:
        if isinstance(event, events.ConfirmationRunAdded | events.Confirmed):
            self._restore_standing()
        record, plan = self._record, self._record.confirmation
        needs_driver = isinstance(event, NEED_REOPENING) and not getattr(event, "request", None)
        if isinstance(self.out[-1], events.Stopped) and needs_driver:
            self._restore("that the study was resumed", events.Reopened())
        match event:
            case events.TrialAdded():
                (self._restore_trials if event.request else self._restore_search)(event.run)
                if event.run != len(record.trials):
                    raise LookupError(event.run)
            case RunEvent():
                run = self._find_or_restore(event.run)
                if isinstance(event, events.Started) and run.origin == "enqueued" and not run.began:
                    self._restore_search(0)
                paused_at_a_rung = run.state == "paused" and not run.interrupted
                if isinstance(event, events.Started) and paused_at_a_rung:
                    self._restore(f"the promotion of trial {run.key}", events.Promoted(run.key))
                after_gap = self._last_gap > self._last_report.get(run.key, -1)
                self._reports.check(run, event, after_gap)
            case events.SearchEnded():
                self._end_trials(never_promoted=self._unnumbered or not event.cut_short)
            case events.ConfirmationPlanned():
                self._restore_search_ended()
            case events.ConfirmationRunAdded(of, seed):
                while self._lacks_a_run and from_files.next_run(record) != (of, seed):
                    self._restore_run()
                self._restore_plan(seed)
            case events.Confirmed(found) if plan:
                parts = filter(None, [found, found["baseline"], *found["candidates"]])
                named = {(one["trial"], seed) for one in parts for seed in _seeds(one)}
                seeds = {*plan.choosing, *plan.publishing}
                if seeds & {*_seeds(found)}:  # then the others that it names came in spare time
                    seeds |= {seed for _, seed in named} - {*record.trials[0].seeds}
                runs = sum(seed in seeds for _, seed in named)
                for _ in range(runs - len(plan.runs) if self._last_gap >= 0 else 0):
                    self._restore_run()
                self._end_runs(plan.runs)
            case events.Stopped(state="finished"):
                if not record.searched:
                    self._end_trials(never_promoted=False)
                if plan and not plan.concluded:
                    self._end_runs(plan.runs)
                    if verdict := from_files.evidence(record, plan.publishing):
                        self._restore("the verdict, from best.yaml", events.Confirmed(verdict))
                    else:
                        self._unfinished.append("the confirmation's verdict")

    def _restore_at_end(self) -> None:
        record = self._record
        if self._last_gap >= 0 and not self._unnumbered and (code := from_files.code(record)):
            self._restore("the version of the code, from its copy", code)
        for request in self._requests.of("enqueue") if self._last_gap >= 0 else ():
            self._find_or_restore(request["trial"] or 0)
        for run in (run for run in record.trials if self._last_gap >= 0):
            self._restore_stop(run)
        for run in filter(self._is_cut_off, record.all_runs):
            self._restore_completion(run)
        if self._last_gap >= 0 and record.searched:  # the lost line is an earlier `Recovered`
            interrupted = (one for one in record.trials if one.interrupted and not one.redo)
            self._unended += (one.key for one in interrupted if one.origin != "enqueued")

    def _find_or_restore(self, key: Key) -> TrialRecord:
        if isinstance(key, str):
            while len(self._record.confirmation_runs) <= int(key[1:]):
                self._restore_run()
        elif any(one["trial"] == key for one in self._requests.of("enqueue")):
            self._restore_trials(key + 1)
        elif key >= len(self._record.trials):
            self._restore_search(key + 1)
        return self._record.find(key)

    def _restore_search(self, trials: int) -> None:
        if self._record.searched or self._record.confirmation:
            self._restore("that the search went on", events.SearchResumed())
        self._restore_trials(trials)

    def _restore_trials(self, total: int | None) -> None:
        """Rebuilds trials until there are `total`, or as many as the folder has."""
        while total is None or len(self._record.trials) < total:
            searched = {name for one in self._of_kind(events.TrialAdded) for name in one.searched}
            if not (added := from_files.next_trial(self._record, searched)):
                return
            self._requests.mark_if_enqueued(self._record, added)
            self._restore(f"trial {added.run}, from its config.yaml", added)

    def _restore_search_ended(self) -> None:
        """Only `tuner confirm` confirms before the search's end, and it reopens the study first."""
        record, reopened = self._record, isinstance(self.out[-1], events.Reopened | events.Stopped)
        active = self._unnumbered and any(one.state in ACTIVE_STATES for one in record.trials)
        if record.searched or record.confirmation or reopened or active:
            return
        wanted = record.study["trials"] or math.inf
        cut = bool(record.study.get("time_limit")) and len(record.trials) < wanted
        self._end_trials(never_promoted=self._unnumbered or not cut)
        self._restore("the end of the search, without its advice", events.SearchEnded(cut, [], {}))

    def _end_trials(self, never_promoted: bool) -> None:
        if self._last_gap >= 0:
            later = self._of_kind(events.TrialAdded, self._place)
            self._restore_trials(later[0].run if later else None)
        self._end_runs(self._record.trials, never_promoted)

    def _end_runs(self, runs: Iterable[TrialRecord], never_promoted: bool = False) -> None:
        """Their stage is over, so any of them that has not ended has lost that event."""
        for run in (run for run in runs if self._final.get(run.key, -1) <= self._place):
            self._restore_stop(run)
            may_be_lost = self._unnumbered or self._last_gap > self._last_seen.get(run.key, -1)
            if self._is_cut_off(run) or (may_be_lost and run.state in ACTIVE_STATES):
                if not self._restore_completion(run):
                    self._unended.append(run.key)
            elif may_be_lost and never_promoted and run.state == "paused" and not run.interrupted:
                self._restore_end(run, run.never_promoted())

    def _is_cut_off(self, run: TrialRecord) -> bool:
        """Whether it has not ended, and lines were lost after its last one."""
        unended = run.state in ACTIVE_STATES or run.interrupted
        return (
            unended and run.origin != ABLATION and self._last_gap > self._last_seen.get(run.key, -1)
        )

    def _restore_stop(self, run: TrialRecord) -> None:
        if run.state in UNFINISHED and (ended := self._requests.stop_of(run.key)):
            self._restore(f"the request that stopped trial {run.key}", ended)

    def _restore_completion(self, run: TrialRecord) -> bool:
        """A search's run has completed if it has its final report and evaluation."""
        evaluated = self._record.is_search and run.metrics.get("eval_return") is not None
        if proven := evaluated and lost_reports.has_final_report(run, self._record.objective):
            reason = "trained for all of its steps"
            if run.steps < run.config["steps"]:
                reason = f"reached the target score of {run.config['target_score']:g}"
            self._restore_end(run, End("completed", reason))
        return proven

    def _restore_end(self, run: TrialRecord, end: End) -> None:
        self._restore(f"the end of trial {run.key}", events.Ended(run.key, *end))

    def _restore_run(self) -> None:
        of, seed = from_files.next_run(self._record)
        purpose = "publishing" if seed in self._restore_plan(seed) else "choosing"
        what = f"run c{len(self._record.confirmation_runs)}, from its config.yaml"
        self._restore(what, events.ConfirmationRunAdded(of, seed, purpose))

    def _restore_standing(self) -> None:
        """The last confirmation stood after more search, if the next verdict has its seeds."""
        if self._record.confirmation or not (plan := self._record.last_decided):
            return
        kinds = events.Confirmed | events.ConfirmationPlanned
        later = next((one for one in self._entries[self._place :] if isinstance(one, kinds)), None)
        trained = {run.seeds[0] for run in plan.runs}
        if isinstance(later, events.Confirmed) and trained & {*_seeds(later.evidence)}:
            self._restore_search_ended()
            self._restore("that the confirmation went on", events.ConfirmationExtended())

    def _restore_plan(self, seed: int) -> list[int]:
        """Ensures that a confirmation with `seed` is open, and returns its publishing seeds."""
        trials, plan = self._record.trials, self._record.confirmation
        if plan and seed not in (*plan.choosing, *plan.publishing) and self._has_spare_time():
            return [*plan.publishing, seed]
        if plan and seed in (*plan.choosing, *plan.publishing):
            if plan.concluded:
                self._restore("that the confirmation went on", events.ConfirmationExtended())
            return plan.publishing
        self._restore_search_ended()
        later: dict[str, list[int]] = defaultdict(list)
        for event in self._entries[self._place :]:
            if isinstance(event, events.ConfirmationRunAdded):
                later[event.purpose].append(event.seed)
            elif isinstance(event, events.Confirmed | events.ConfirmationPlanned):
                found = event.evidence if isinstance(event, events.Confirmed) else defaultdict(list)
                break
        else:
            raise LookupError("its remaining runs are unknown, so it must be planned again")
        choosing = [seed for one in found["candidates"] for seed in _seeds(one)]
        choosing = list(dict.fromkeys(choosing + later["choosing"]))
        publishing = list(dict.fromkeys(_seeds(found) + later["publishing"]))
        candidates = [one["trial"] for one in found["candidates"]]
        compared = [*candidates, found["baseline"]["trial"]] if found["baseline"] else candidates
        baseline = next((one for one in compared if trials[one].origin == "baseline"), None)
        planned = events.ConfirmationPlanned(candidates, baseline, choosing, publishing)
        self._restore("the plan of a confirmation", planned)
        return publishing

    def _has_spare_time(self) -> bool:
        """Whether the open confirmation has begun all of its seeds, and so may add more."""
        record, plan = self._record, self._record.confirmation
        if plan is None or plan.concluded or not record.study.get("time_limit"):
            return False
        begun = {run.seeds[0] for run in plan.runs}
        return begun >= set(plan.publishing) and not isinstance(self.out[-1], events.Reopened)

    def _restore(self, description: str, event: Event) -> None:
        event.time = self._record.updated
        self._record.apply(event)
        self.out.append(event)
        self._restored.append(description)

    def _summarize(self) -> events.Recovered | None:
        record, lines = self._record, sorted({one.line for one in self._of_kind(Damage)})
        redo = {key: Redo() for key in self._unended if key in self._relevant}
        redo |= {key: lost_reports.redo(record.find(key)) for key in self.from_the_start}
        if not (lines or self._restored or redo or self._unfinished):
            return None
        named = [*map(str, lines[:MAX_LINES_NAMED]), *["..."] * (len(lines) > MAX_LINES_NAMED)]
        what = f"{', '.join(named)}: is damaged" if lines else " has lost a line"
        notice = f"{journal.FILE_NAME}:{what}. "
        if self._restored:
            notice += f"Recovered: {'; '.join(self._restored)}. "
        runs = (run for run in record.all_runs if run.key in redo or self._is_cut_off(run))
        doubted = [f"trial {run.key}" for run in runs] + self._unfinished
        if not doubted and self._last_gap == len(self._entries) - 1:
            doubted = ["what its last line held"]
        if doubted:
            notice += f"In doubt, so the winner may be too: {', '.join(doubted)}. "
            notice += "`tuner resume` runs again what is in doubt."
        else:
            notice += "No score is in doubt."
        in_doubt, time = bool(doubted), record.updated
        return events.Recovered(events.FORMAT, notice, in_doubt, list(redo.items()), time=time)

    def _of_kind(self, kind: type[T], start: int = 0) -> list[T]:
        return [entry for entry in self._entries[start:] if isinstance(entry, kind)]


def _is_of_an_ablation(entry: Event | Damage) -> bool:
    of_a_run = isinstance(entry, RunEvent) and str(entry.run).startswith("a")
    return of_a_run or isinstance(entry, events.AblationPlanned)


def _without_damaged_ablations(entries: list[Event | Damage]) -> list[Event | Damage]:
    """If any of their lines is lost, `ablate` runs them all again. Their results stand."""
    for pair in pairwise(entries):
        has_gap = any(isinstance(entry, Damage) and entry.lost for entry in pair)
        if has_gap and any(map(_is_of_an_ablation, pair)):
            return [entry for entry in entries if not _is_of_an_ablation(entry)]
    return entries


def _seeds(scores: dict[str, Any]) -> list[int]:
    return [*scores["seeds"], *scores["failed_seeds"]]
