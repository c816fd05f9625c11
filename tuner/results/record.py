"""A study's state, as the sum of its journal's events."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tuner.results import code_copy, files
from tuner.results.journal import Event
from tuner.results.trial_record import ACTIVE_STATES, Key, TrialRecord
from tuner.results.version import Version, absolute

GONE = "the process that ran the study is gone"
OF_A_TRIAL = (
    "resolved",
    "started",
    "report",
    "checkpoint",
    "restored",
    "lost",
    "requeued",
    "promoted",
    "ended",
)
LATER_ONE_FAILED = "A later confirmation gave no figure, as too few of its runs finished."


@dataclass
class Confirming:
    candidates: list[int]
    baseline: int | None
    choosing: list[int]
    publishing: list[int]
    """These two are seeds."""
    first_run: int
    concluded: bool = False


class StudyRecord:
    def __init__(self, folder: Path, created: Event) -> None:
        self.folder = folder
        self.study: dict[str, Any] = created["study"]
        self.id: str = created.get("id", f"{int(created['time']):x}")
        if not re.fullmatch("[0-9a-f]+", self.id):
            raise ValueError("its id")
        self.is_search = "trials" in self.study
        self.first_study = self.study
        self.earlier: dict[str, Any] | None = created.get("earlier")
        """What `warm_start` found."""
        self.caveats: list[str] = created.get("caveats", [])
        """What the figures leave out, as found in the environment before training."""
        self.repeatable: bool = created.get("repeatable", True)
        """False where one seed of the environment does not repeat."""
        self.ways: dict[str, str] | None = created.get("ways")
        """Relative paths: `out` from the folder to where the command was typed, and `back`."""
        self.place: str = self.id
        """Names where its checkpoints lie under `storage`."""
        self._inode: int | None = created.get("inode")
        self._by_last_score = created["format"] < 4
        """How those formats chose the winner, and whose weights to keep."""
        self._read_in = Path.cwd()
        self.version = Version()
        if created["format"] < 4:
            folders = self.own_code_folders
            self.version = Version.of_older_copy(self.code_copy, folders, self.working_dir)
        self.view: Path | None = None
        """Where a policy finds the stored code, if the user's own has changed."""
        self.played: str | None = None
        """Which of the two it plays."""
        self.address: str | None = None
        """The dashboard of the cluster that has the folder, if this machine does not."""
        self.versions: dict[str, str] = created["versions"]
        self.later_versions: list[dict[str, str]] = []
        """Those of the commands that went on with it, where they differ."""
        self.started: float = created["time"]
        self.updated: float = self.started
        self.state = "running"
        self.reason: str | None = None
        self.trials: list[TrialRecord] = []
        self.confirmation_runs: list[TrialRecord] = []
        """The runs of all its confirmations."""
        self.confirmation: Confirming | None = None
        self.evidence: dict[str, Any] | None = None
        """Of the latest confirmation that was concluded with a figure, or else without one."""
        self.searched = self.cut_short = False
        self.repeated_steps = 0
        self.damage: list[str] = []
        """What was recovered of a damaged journal, and what is in doubt."""
        self._warnings: list[str] = []
        self._bounds: dict[str, list[str]] = {}
        self._idle: float = 0.0

    @property
    def seconds(self) -> float:
        """The wall time of all the commands that worked on it."""
        return self.updated - self.started - self._idle

    @property
    def full_trials(self) -> float:
        """What the search has cost, in trainings of one seed to the end."""
        return sum(trial.steps * len(trial.seeds) for trial in self.trials) / int(
            self.study["steps"]
        )

    @property
    def confirmed(self) -> dict[str, Any] | None:
        """Its `interval` is None where every score in the study was the same."""
        return self.evidence if self.evidence and len(self.evidence["scores"]) > 1 else None

    @property
    def warnings(self) -> list[str]:
        best = self.best()
        return self.damage + self._warnings + (self._bounds.get(str(best.id), []) if best else [])

    @property
    def in_doubt(self) -> list[TrialRecord]:
        return [one for one in (*self.trials, *self.confirmation_runs) if one.redo]

    @property
    def own_code_folders(self) -> list[Path]:
        return [(self.folder / code).resolve() for code in self.study.get("import_path", ())]

    @property
    def code_folders(self) -> list[Path]:
        """The folder's copy comes first where the user's own code has changed or gone."""
        own = self.own_code_folders
        return code_copy.code_folders(self.version, self.code_copy, own, self.working_dir)

    @property
    def code_copy(self) -> Path:
        return self.folder / f"code-{self.id}"

    @property
    def import_paths(self) -> list[Path]:
        return [*self.code_folders, self.working_dir]

    def original_paths(self, others: Sequence[Path] = ()) -> list[Path]:
        """The import paths of the user's own code, with those of the version first."""
        roots = [absolute(self.working_dir, root) for root in self.version.roots]
        return list(dict.fromkeys([*roots, *others, *self.own_code_folders, self.working_dir]))

    @property
    def playing_dir(self) -> Path:
        """The working directory of a policy."""
        return code_copy.within(self.view, self.working_dir) if self.view else self.working_dir

    @property
    def working_dir(self) -> Path:
        """What relative paths start from: where the study began, unless the folder has moved."""
        if self.ways:
            origin = (self.folder / self.ways["out"]).resolve()
            if (origin / self.ways["back"]).resolve() == self.folder.resolve():
                return origin
        return self._read_in

    @property
    def owner(self) -> int:
        """The inode of the folder that `place` belongs to: a move keeps it, and a copy does not."""
        if self._inode is None:  # up to format 3. A copy's files are newer than the last event
            path = self.folder / files.STUDY
            original = path.exists() and path.stat().st_ctime <= self.updated
            self._inode = self.folder.stat().st_ino if original else 0
        return self._inode

    @property
    def own_place(self) -> str:
        inode = self.folder.stat().st_ino
        return self.place if inode == self.owner else f"{self.id}-{inode:x}"

    @property
    def out_of_time(self) -> list[TrialRecord]:
        """The trials and runs that more time would take up again."""
        return [one for one in (*self.trials, *self.confirmation_runs) if one.out_of_time]

    def confirmed_sizes(self) -> dict[str, int] | None:
        """A `confirm` section with all the candidates and seeds of the last confirmation."""
        if not (self.confirmed and (last := self.confirmation)):
            return None
        rivals = set(last.candidates) - {last.baseline}
        ranks = [rank for rank, one in enumerate(self.best_trials(), 1) if one.id in rivals]
        return {"top": max(ranks, default=1), "seeds": len(last.publishing)}

    def mark_remote(self, folder: Path, address: str) -> None:
        """Its code is taken to lie here as it does there, relative to the working directory."""
        origin = self.folder / (self.ways or {"out": "."})["out"]
        here = [os.path.relpath(code, origin) for code in self.code_folders]
        self.folder, self.address = folder, address
        self.study["import_path"] = [str(Path(code).resolve()) for code in here]

    def find(self, key: Key) -> TrialRecord:
        return self.trials[key] if isinstance(key, int) else self.confirmation_runs[int(key[1:])]

    def apply(self, event: Event) -> None:
        match event["event"]:
            case "trial":
                keys = ("trial", "config", "searched", "origin", "point")
                self.trials.append(TrialRecord(*(event[key] for key in keys)))
                self.trials[-1].built = event.get("built", True)
            case kind if kind in OF_A_TRIAL:
                self._apply_to(self.find(event["trial"]), event)
            case "changed":
                self.study = self.study | event["study"]
                self.place = event.get("place", self.place)
            case "discarded":
                self._idle += event["time"] - self.updated
                for trial in (*self.trials, *self.confirmation_runs):
                    trial.checkpoints, trial.saved_steps = (), 0
            case "extended" if self.confirmation:
                self.confirmation.concluded = False
                _take_up(self.confirmation_runs)
            case "code":
                self.version.apply(event)
            case "searching":
                self._give_up_confirming("the search went on")
                self.searched = self.cut_short = False
                self.confirmation = self.evidence = None
                self._warnings, self._bounds = [], {}
                _take_up(self.trials)
            case "searched":
                self.searched, self.cut_short = True, event["cut_short"]
                self._warnings, self._bounds = event["warnings"], event["bounds"]
                for trial in (trial for trial in self.trials if trial.state == "failed"):
                    trial.checkpoints, trial.saved_steps = (), 0
            case "confirming":
                self._give_up_confirming("another confirmation began")
                plan = {k: event[k] for k in ("candidates", "baseline", "choosing", "publishing")}
                self.confirmation = Confirming(**plan, first_run=len(self.confirmation_runs))
            case "retrial":
                of, number = self.trials[event["of"]], len(self.confirmation_runs)
                config: dict[str, Any] = of.config | {"seed": event["seed"], "seeds": 1}
                if event["purpose"] == "publishing" and config.get("test_kwargs"):
                    kwargs = config["eval_env"]["kwargs"] | config["test_kwargs"]
                    config["eval_env"] = config["eval_env"] | {"kwargs": kwargs}
                self.confirmation_runs.append(
                    TrialRecord(number, config, of.searched, event["purpose"], None, of.id)
                )
            case "confirmed" if self.confirmation:
                self.confirmation.concluded = True
                if len(event["evidence"]["scores"]) > 1 or not self.confirmed:
                    self.evidence = event["evidence"]
                elif LATER_ONE_FAILED not in self.confirmed["caveats"]:
                    self.confirmed["caveats"].append(LATER_ONE_FAILED)
            case "reopened":
                later = {name: v for name, v in event["versions"].items() if name in self.versions}
                if later.items() - self.versions.items() and later not in self.later_versions:
                    self.later_versions.append(later)
                self.stop("running", GONE)
                self._idle, self.reason = self._idle + event["time"] - self.updated, None
            case "stopped":
                self.searched = self.searched or event["state"] == "finished"
                self.stop(event["state"], event["reason"])
                self.damage = self.damage if self.in_doubt else []
            case "recovered":
                self.damage = [event["notice"]]
                for key, redo in event["redo"]:
                    self.find(key).redo = redo
                if event["in_doubt"]:
                    self.stop("interrupted", "its journal was damaged")
                if event["redo"] and self.study.get("confirm") and not self.confirmation:
                    self.searched = False  # so that candidates are picked after those trials
        self.updated, self._inode = event["time"], event.get("inode", self._inode)

    def _apply_to(self, trial: TrialRecord, event: Event) -> None:
        match event["event"]:
            case "resolved":
                trial.config, trial.built = event["config"], True
            case "started":
                trial.state, trial.began = "running", event["time"] - trial.wall
            case "report":
                trial.steps, trial.seconds = event["steps"], event["seconds"]
                trial.compile_seconds = event.get("compile_seconds", 0.0)  # older folders lack it
                trial.wall = event["time"] - trial.began if trial.began else trial.seconds
                trial.metrics, trial.set_aside = event["metrics"], False
                trial.curve.append((trial.steps, trial.score))
                trial.config["compile"] = event["compiled"]  # a worker may have no compiler
                trial.episodes_bytes = event.get("episodes_bytes")
            case "checkpoint":
                trial.checkpoints = (*trial.checkpoints[-1:], event["name"])
                trial.saved_steps, trial.num_failures = event["steps"], 0
            case "restored":
                trial.restorations += ({k: event[k] for k in ("steps", "restarted", "problem")},)
            case "ended":
                trial.out_of_time, trial.set_aside = event.get("out_of_time"), False
                trial.state, trial.reason = event["state"], event["reason"]
                trial.traceback, trial.runs = event.get("traceback"), event.get("runs")
                trial.interrupted, trial.redo = False, None
                if not (trial.state == "paused" or trial.out_of_time or self._may_be_fixed(trial)):
                    trial.checkpoints, trial.saved_steps = (), 0
            case "promoted" | "requeued" | "lost":
                trial.state, trial.reason, trial.interrupted = "pending", None, False
                trial.traceback = trial.out_of_time = None
                trial.set_aside |= event["event"] == "lost"
                trial.num_failures += event.get("counts", False)
                again = max(0, trial.steps - trial.saved_steps)
                self.repeated_steps += again * trial.models * (trial.of is None)
                trial.wall *= 1 - again / max(trial.steps, 1)

    def _may_be_fixed(self, trial: TrialRecord) -> bool:
        """While none has completed, the fault may be every trial's, and `resume` tries again."""
        return trial.state == "failed" and not any(t.state == "completed" for t in self.trials)

    def _give_up_confirming(self, reason: str) -> None:
        for run in self.confirmation_runs:
            run.out_of_time, run.checkpoints, run.saved_steps = None, (), 0
            if run.state == "paused":
                run.state, run.reason, run.interrupted, run.redo = "pruned", reason, False, None

    def stop(self, state: str, reason: str | None) -> None:
        self.state, self.reason = state, reason
        for trial in (*self.trials, *self.confirmation_runs):
            if trial.state in ACTIVE_STATES:
                trial.state, trial.reason, trial.interrupted = "paused", reason, True

    def best_trials(self, among: Iterable[int] | None = None) -> list[TrialRecord]:
        """The trials that can win, best first: those that completed, then the provisional ones.

        This one order decides whose weights are kept, which are confirmed, and who wins without.
        """

        def merit(trial: TrialRecord) -> tuple[Any, ...]:
            ties = (trial.metrics.get(key) for key in ("eval_return", "last_100_average_returns"))
            known = [(value is not None, value or 0) for value in ties]
            completed = trial.state == "completed"
            soonest = completed and "target_score" in trial.config
            level = (
                trial.score
                if self._by_last_score or trial.smoothed_score is None
                else trial.smoothed_score
            )
            return completed, level, -trial.steps if soonest else trial.steps, known

        trials = self.trials if among is None else [self.trials[i] for i in sorted(among)]
        fit = (t for t in trials if t.score is not None and t.state not in ("failed", "diverged"))
        return sorted(fit, key=merit, reverse=True)

    def best(self) -> TrialRecord | None:
        """The winner of the confirmation, or without one the search's leader."""
        if self.evidence:
            return self.trials[int(self.evidence["trial"])]
        return next(iter(self.best_trials()), None)

    def cost(self) -> dict[str, Any]:
        """Steps are summed over seeds and tasks."""
        search, confirmation = (
            sum(one.steps * one.models for one in group)
            for group in (self.trials, self.confirmation_runs)
        )
        return {
            "seconds": self.seconds,
            "trials": len(self.trials),
            "search_steps": search + self.repeated_steps,
            "confirmation_runs": len(self.confirmation_runs),
            "confirmation_steps": confirmation,
        }


def _take_up(trials: Iterable[TrialRecord]) -> None:
    for trial in (trial for trial in trials if trial.out_of_time):
        trial.state, trial.interrupted = "paused", trial.out_of_time != "paused"
        trial.out_of_time = None
