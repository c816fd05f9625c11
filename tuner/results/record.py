"""The state of a study, built by applying its journal's events in order."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

from trainables.common.objective import Objective
from tuner.results import events, feasibility, files, ranking
from tuner.results.ablation import Ablations
from tuner.results.confirmation_plan import ConfirmationPlan, has_score
from tuner.results.folder import StudyFolder
from tuner.results.leaderboard import Leaderboard
from tuner.results.trial_record import ABLATION, ACTIVE_STATES, Key, TrialRecord
from tuner.space import SECTIONS

DRIVER_GONE = "the process that ran the study is gone"
SEARCH_WENT_ON = "the search went on"
LATER_ONE_FAILED = "A later confirmation gave no score, as too few of its runs finished."
MIN_SHARE_OF_A_FAILURE = 0.05
MAX_SEEDS_REPEATED = 10
NOT_THE_STUDYS_TIME = (
    *(events.Reopened, events.Steered, events.CheckpointsDiscarded),
    *(events.AblationPlanned, events.AblationEnded),
)
"""The time before each of these counts for nothing in `seconds`."""


class StudyRecord(StudyFolder):
    def __init__(self, folder: Path, created: events.Created) -> None:
        super().__init__(folder, created)
        self.is_search, self.is_script = "trials" in self.study, "command" in self.study
        self.objective = Objective.of(self.study)
        self.first_study, self.earlier, self.started = self.study, created.earlier, created.time
        self.caveats, self.repeatable = created.caveats, created.repeatable
        self.versions = created.versions
        self.later_versions: list[dict[str, str]] = []
        """The library versions of the commands that continued the study, where they differ."""
        self.state = "running"
        self.reason: str | None = None
        self.trials: list[TrialRecord] = []
        self.confirmation_runs: list[TrialRecord] = []
        """The runs of all its confirmations."""
        self.confirmations: list[ConfirmationPlan] = []
        self.confirmation: ConfirmationPlan | None = None
        """The last of them, unless the search has continued since."""
        self.evidence: dict[str, Any] | None = None
        """The result of the latest confirmation that gave a score, or else of the latest one."""
        self.searched = self.cut_short = False
        self.repeated_steps = 0
        self.ablations = Ablations()
        self.requests: list[events.Request] = []
        """Those that have taken effect."""
        self.idle_edits: set[int] = set()
        """The numbers of the requests that gave the study only values that it had."""
        self.before_edits: dict[str, Any] = {}
        """The values that edited keys had when the study last worked on its search."""
        self.damage: list[str] = []
        """Notices of what was recovered from a damaged journal, and what is in doubt."""
        self._smoothed = created.ranks_by == "smoothed_score"
        self._leaderboard = Leaderboard()
        self._warnings: list[str] = []
        self._bounds: dict[str, list[str]] = {}
        self._edits: dict[str, list[list[str]]] = {}
        self._idle, self._ablating = 0.0, False
        self._has_used_its_limit = False
        """Whether the last edit of `time_limit` reached a running command, and so is spent."""

    def apply(self, event: events.Event) -> None:
        if self._ablating or isinstance(event, NOT_THE_STUDYS_TIME):
            self._idle += event.time - self.updated
            self._ablating = self._ablating and not isinstance(event, NOT_THE_STUDYS_TIME)
        match event:
            case events.TrialAdded(at, config, searched, origin, point, built):
                self.trials.append(TrialRecord(at, config, searched, origin, point, built=built))
                self.requests += filter(None, [event.request])
            case events.RunEvent():
                self._apply_to_run(self.find(event.run), event)
            case events.Changed():
                self._change(event)
            case events.Steered() | events.AblationPlanned():
                self._inode = event.inode
                if self.state == "running":
                    self.stop("interrupted", DRIVER_GONE)
                if isinstance(event, events.AblationPlanned):
                    self.stop(self.state, self.reason)  # an enqueued trial waits for `resume`
                    self.ablations.begin(event, self.trials[event.trial])
                    self._ablating = True
            case events.AblationEnded():
                self.ablations.pause()
                self.ablations.evidence = event.evidence or self.ablations.evidence
            case events.CodeRecorded():
                self.version.update(event.files, event.outputs, event.roots)
                self.version.main = event.main or self.version.main
            case events.CheckpointsDiscarded():
                self._inode = event.inode
                for run in self.all_runs:
                    run.forget_checkpoints()
            case events.SearchResumed():
                self._abandon_confirmation(SEARCH_WENT_ON)
                self.searched = self.cut_short = False
                self.confirmation = self.evidence = None
                self._warnings, self._bounds, self.before_edits = [], {}, {}
                _reopen_out_of_time(self.trials)
            case events.SearchEnded():
                self.searched, self.cut_short = True, event.cut_short
                self._warnings, self._bounds = event.warnings, event.bounds
                self._edits, self.before_edits = event.edits, {}
                for trial in (trial for trial in self.trials if trial.state == "failed"):
                    trial.forget_checkpoints()
            case events.ConfirmationPlanned(candidates, baseline, choosing, publishing):
                self._abandon_confirmation("another confirmation began")
                self.confirmation = ConfirmationPlan(
                    candidates, baseline, choosing, publishing, event.places, event.estimates
                )
                self.confirmation.began = self._seconds_at(event.time)
                self.confirmations.append(self.confirmation)
            case events.ConfirmationRunAdded():
                self._add_confirmation_run(event)
            case events.ConfirmationExtended() if plan := self.confirmation or self.last_decided:
                self.confirmation, plan.concluded = plan, False
                self.confirmations.sort(key=lambda one: one is plan)
                _reopen_out_of_time(self.confirmation_runs)
            case events.Confirmed() if self.confirmation:
                self.confirmation.concluded, self.confirmation.evidence = True, event.evidence
                if has_score(event.evidence) or not self.confirmed:
                    self.evidence = event.evidence
                elif LATER_ONE_FAILED not in self.confirmed["caveats"]:
                    self.confirmed["caveats"].append(LATER_ONE_FAILED)
            case events.Reopened():
                later = {name: v for name, v in event.versions.items() if name in self.versions}
                if later.items() - self.versions.items() and later not in self.later_versions:
                    self.later_versions.append(later)
                self.stop("running", DRIVER_GONE)
                self.reason = None
                self._inode = self._inode if event.inode is None else event.inode
            case events.Stopped():
                self.searched = self.searched or event.state == "finished"
                self.stop(event.state, event.reason)
                if self._has_used_its_limit and event.state == "finished":
                    self.before_edits.pop("time_limit", None)
                self.damage = self.damage if self.in_doubt else []
            case events.Recovered():
                self.damage = [event.notice]
                for key, redo in event.redo:
                    self.find(key).redo = redo
                if event.in_doubt:
                    self.stop("interrupted", "its journal was damaged")
                if event.redo and self.study.get("confirm") and not self.confirmation:
                    self.searched = False  # so that candidates are picked after the retraining
        self.updated = event.time

    def _change(self, event: events.Changed) -> None:
        before, self.study = self.study, self.study | event.study
        self.place, self._inode = event.place or self.place, event.inode or self._inode
        if event.request:
            self.requests.append(event.request)
            if all(before.get(key) == value for key, value in event.study.items()):
                self.idle_edits.add(event.request["number"])
            self.before_edits = {key: before.get(key) for key in event.study} | self.before_edits
        if "time_limit" in event.study:
            self._has_used_its_limit = self.state == "running"
        if event.study.keys() & SECTIONS:
            from tuner.results.edited_space import move_trials
            from tuner.space.placing import Move

            move_trials(self.trials, move := Move(before, self.study))
            self.earlier, self._bounds = move.of_warm_start(self.earlier), {}

    def _apply_to_run(self, run: TrialRecord, event: events.RunEvent) -> None:
        run.apply(event)
        if run.of is None:
            self._leaderboard.note_change(run)
        if run.state == "running":  # nearly every event
            return
        if isinstance(event, events.Ended):
            run.ended_at = self._seconds_at(event.time)
            self.requests += filter(None, [event.request])
        if isinstance(event, events.Promoted | events.Requeued | events.Lost) and run.of is None:
            self.repeated_steps += run.unsaved_steps * run.models
        elif isinstance(event, events.Ended) and not self._may_continue(run):
            run.forget_checkpoints()

    def _may_continue(self, run: TrialRecord) -> bool:
        """While no trial has completed, all may share a fault that is fixed before `resume`."""
        if run.state == "failed":
            return not any(one.state == "completed" for one in self.trials)
        return run.state == "paused" or bool(run.out_of_time)

    def _add_confirmation_run(self, event: events.ConfirmationRunAdded) -> None:
        trial, number = self.trials[event.of], len(self.confirmation_runs)
        config: dict[str, Any] = trial.config | {"seed": event.seed, "seeds": 1}
        if event.purpose == "publishing" and config.get("test_kwargs"):
            kwargs = config["eval_env"]["kwargs"] | config["test_kwargs"]
            config["eval_env"] = config["eval_env"] | {"kwargs": kwargs}
        run = TrialRecord(number, config, trial.searched, event.purpose, None, trial.id)
        self.confirmation_runs.append(run)
        if self.confirmation:
            self.confirmation.runs.append(run)

    def _abandon_confirmation(self, reason: str) -> None:
        for run in self.confirmation_runs:
            run.out_of_time = None
            run.forget_checkpoints()
            if run.state == "paused":
                run.state, run.reason, run.interrupted, run.redo = "pruned", reason, False, None

    def stop(self, state: str, reason: str | None) -> None:
        self.state, self.reason = state, reason
        for run in self.all_runs:
            if run.state in ACTIVE_STATES:
                run.state, run.reason, run.interrupted = "paused", reason, True

    def find(self, key: Key) -> TrialRecord:
        if isinstance(key, int):
            return self.trials[key]
        return (self.ablations.runs if key[0] == "a" else self.confirmation_runs)[int(key[1:])]

    def folder_of(self, run: TrialRecord) -> Path:
        return files.trial_folder(self.folder, run.key)

    def weights_of(self, run: TrialRecord, milestone: str | None = None) -> Path:
        """The file of its final weights, or of those at a milestone such as `score-18`."""
        name = files.WEIGHTS if milestone is None else f"weights-{milestone}.safetensors"
        return self.folder_of(run) / name

    @property
    def all_runs(self) -> Iterator[TrialRecord]:
        return chain(self.trials, self.confirmation_runs, self.ablations.runs)

    @property
    def in_doubt(self) -> list[TrialRecord]:
        return [run for run in self.all_runs if run.redo]

    @property
    def out_of_time(self) -> list[TrialRecord]:
        """The runs that a longer time limit would continue."""
        return [run for run in self.all_runs if run.out_of_time]

    @property
    def seconds(self) -> float:
        """The wall time of all the commands that worked on the study."""
        return self._seconds_at(self.updated)

    def _seconds_at(self, time: float) -> float:
        return time - self.started - self._idle

    @property
    def full_trials(self) -> float:
        """The search's cost, in full trainings of one seed."""
        steps = sum(trial.steps * len(trial.seeds) for trial in self.trials)
        return steps / int(self.study["steps"])

    @property
    def has_baseline(self) -> bool:
        return bool(self.trials) and self.trials[0].origin == "baseline"

    @property
    def steps_per_run(self) -> int:
        """Of one seed, summed over the tasks."""
        env = self.study.get("env")
        return int(self.study["steps"]) * (len(env) if isinstance(env, list) else 1)

    @property
    def budgeted_steps(self) -> int:
        """What counts against `step_budget`: the search, and the seeds that choose the winner.

        A run that fails at once counts too, or a search in which all do would never end.
        """
        least = self.study["steps"] * MIN_SHARE_OF_A_FAILURE
        runs = (run for run in self.all_runs if run.origin not in ("publishing", ABLATION))
        return sum(max(run.steps, math.ceil(least * run.has_failed)) * run.models for run in runs)

    @property
    def confirmed(self) -> dict[str, Any] | None:
        """`evidence`, if it has a score. Its `interval` is None where all scores were equal."""
        return self.evidence if self.evidence and has_score(self.evidence) else None

    @property
    def last_decided(self) -> ConfirmationPlan | None:
        """The latest confirmation whose winner has a score, or was about to get one."""
        return next((plan for plan in self.confirmations[::-1] if plan.winner is not None), None)

    @property
    def warnings(self) -> list[str]:
        best = self.best()
        on_ranges = self._on_bounds(best) if best else []
        return self.damage + feasibility.warnings(self) + self._warnings + on_ranges

    def _on_bounds(self, trial: TrialRecord) -> list[str]:
        """The commands are added here, as the folder may have moved."""
        warnings, edits = self._bounds.get(str(trial.id), []), self._edits.get(str(trial.id), [])
        then = f" && {self.resume_command()}" * (self.state != "running")
        fixes = [f" To do so: {self.edit_command(settings)}{then}" for settings in edits]
        return [
            warning + fix
            for warning, fix in zip_longest(warnings, fixes[: len(warnings)], fillvalue="")
        ]

    @property
    def ablation(self) -> dict[str, Any] | None:
        """The result of the present winner's ablation."""
        found = self.ablations.evidence
        best = self.best() if found else None
        return found if found and best and found["trial"] == best.id else None

    def best_trials(self, among: Iterable[int] | None = None) -> list[TrialRecord]:
        """The trials that can win, best first.

        This order decides whose weights are kept, which trials are confirmed, and the winner of a
        study without confirmation.
        """
        if among is None:
            return self._leaderboard.best_first(self.sort_key)
        trials = (self.trials[number] for number in sorted(among))
        return sorted((trial for trial in trials if trial.can_win), key=self.sort_key, reverse=True)

    def sort_key(self, trial: TrialRecord) -> tuple[Any, ...]:
        return ranking.by_result(trial, self.objective, self._smoothed)

    def best(self) -> TrialRecord | None:
        """The winner of the confirmation, or else the search's best trial."""
        if self.evidence:
            return self.trials[int(self.evidence["trial"])]
        return next(iter(self.best_trials()), None)

    def confirmed_sizes(self) -> dict[str, int] | None:
        """A `confirm` section that covers the candidates and seeds of the last confirmation."""
        if not (self.confirmed and (last := self.confirmation)):
            return None
        others = set(last.candidates) - {last.baseline}
        # The model's candidates may rank far down in the search, so only the winner must be in.
        covered = others & {self.confirmed["trial"]} if last.estimates else others
        ranks = [rank for rank, one in enumerate(self.best_trials(), 1) if one.id in covered]
        seeds = max(len(last.publishing), min(len(self.confirmed["seeds"]), MAX_SEEDS_REPEATED))
        return {"top": max([1, len(others), *ranks]), "seeds": seeds}

    def cost(self) -> dict[str, Any]:
        """Steps are summed over seeds and tasks."""
        return {
            "seconds": self.seconds,
            "trials": len(self.trials),
            "search_steps": sum(t.steps * t.models for t in self.trials) + self.repeated_steps,
            "confirmation_runs": len(self.confirmation_runs),
            "confirmation_steps": sum(run.steps * run.models for run in self.confirmation_runs),
        }


def _reopen_out_of_time(runs: Iterable[TrialRecord]) -> None:
    for run in (run for run in runs if run.out_of_time):
        run.state, run.interrupted, run.out_of_time = "paused", run.out_of_time != "paused", None
