"""A study's state, as the sum of its journal's events."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tuner.errors import InputError
from tuner.results import code_copy, journal
from tuner.results.journal import Event
from tuner.results.trial_record import UNDER_WAY, Key, TrialRecord

GONE = "the process that ran the study is gone"
OF_A_TRIAL = (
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
        self.address: str | None = None
        """The dashboard of the cluster that has the folder, if this machine does not."""
        self.versions: dict[str, str] = created["versions"]
        self.started: float = created["time"]
        self.updated: float = self.started
        self.state = "running"
        self.reason: str | None = None
        self.trials: list[TrialRecord] = []
        self.retrials: list[TrialRecord] = []
        """The runs of all its confirmations."""
        self.confirmation: Confirming | None = None
        self.evidence: dict[str, Any] | None = None
        """Of the latest confirmation that was concluded with a figure, or else without one."""
        self.searched = self.cut_short = False
        self.repeated_steps = 0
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
        return self._warnings + (self._bounds.get(str(best.id), []) if best else [])

    @property
    def code_folders(self) -> list[Path]:
        folders = [(self.folder / code).resolve() for code in self.study.get("import_path", ())]
        copy = self.code_copy.resolve()
        return [*folders, copy] if code_copy.is_needed(copy, folders) else folders

    @property
    def code_copy(self) -> Path:
        return self.folder / f"code-{self.id}"

    @property
    def import_paths(self) -> list[Path]:
        """The folder's copy of the code is the last resort."""
        copy = self.code_copy.resolve()
        return sorted([*self.code_folders, self.working_dir], key=lambda path: path == copy)

    @property
    def working_dir(self) -> Path:
        """What relative paths start from: where the study began, unless the folder has moved."""
        if self.ways:
            origin = (self.folder / self.ways["out"]).resolve()
            if (origin / self.ways["back"]).resolve() == self.folder.resolve():
                return origin
        return Path.cwd()

    def confirmed_sizes(self) -> dict[str, int] | None:
        """A `confirm` section with all the candidates and seeds of the last confirmation."""
        if not (self.confirmed and (last := self.confirmation)):
            return None
        rivals = set(last.candidates) - {last.baseline}
        ranks = [rank for rank, one in enumerate(self.leaders(), 1) if one.id in rivals]
        return {"top": max(ranks, default=1), "seeds": len(last.publishing)}

    def seen_from_afar(self, folder: Path, address: str) -> None:
        """Its code is taken to lie here as it does there, relative to the working directory."""
        origin = self.folder / (self.ways or {"out": "."})["out"]
        here = [os.path.relpath(code, origin) for code in self.code_folders]
        self.folder, self.address = folder, address
        self.study["import_path"] = [str(Path(code).resolve()) for code in here]

    def find(self, key: Key) -> TrialRecord:
        return self.trials[key] if isinstance(key, int) else self.retrials[int(key[1:])]

    def apply(self, event: Event) -> None:
        match event["event"]:
            case "trial":
                keys = ("trial", "config", "searched", "origin", "point")
                self.trials.append(TrialRecord(*(event[key] for key in keys)))
            case kind if kind in OF_A_TRIAL:
                self._apply_to(self.find(event["trial"]), event)
            case "changed":
                self.study = self.study | event["study"]
            case "searching":
                self._give_up_confirming("the search went on")
                self.searched = self.cut_short = False
                self.confirmation = self.evidence = None
                self._warnings, self._bounds = [], {}
            case "searched":
                self.searched, self.cut_short = True, event["cut_short"]
                self._warnings, self._bounds = event["warnings"], event["bounds"]
            case "confirming":
                self._give_up_confirming("another confirmation began")
                plan = {k: event[k] for k in ("candidates", "baseline", "choosing", "publishing")}
                self.confirmation = Confirming(**plan, first_run=len(self.retrials))
            case "retrial":
                of, number = self.trials[event["of"]], len(self.retrials)
                config = of.config | {"seed": event["seed"], "seeds": 1}
                if event["purpose"] == "publishing" and config.get("test_kwargs"):
                    kwargs = config["eval_env"]["kwargs"] | config["test_kwargs"]
                    config["eval_env"] = config["eval_env"] | {"kwargs": kwargs}
                self.retrials.append(
                    TrialRecord(number, config, of.searched, event["purpose"], None, of.id)
                )
            case "confirmed" if self.confirmation:
                self.confirmation.concluded = True
                if len(event["evidence"]["scores"]) > 1 or not self.confirmed:
                    self.evidence = event["evidence"]
                elif LATER_ONE_FAILED not in self.confirmed["caveats"]:
                    self.confirmed["caveats"].append(LATER_ONE_FAILED)
            case "reopened":
                self.stop("running", GONE)
                self._idle, self.reason = self._idle + event["time"] - self.updated, None
            case "stopped":
                self.searched = self.searched or event["state"] == "finished"
                self.stop(event["state"], event["reason"])
        self.updated = event["time"]

    def _apply_to(self, trial: TrialRecord, event: Event) -> None:
        match event["event"]:
            case "started":
                trial.state, trial.began = "running", event["time"] - trial.wall
            case "report":
                trial.steps, trial.seconds = event["steps"], event["seconds"]
                trial.compile_seconds = event.get("compile_seconds", 0.0)  # older folders lack it
                trial.wall = event["time"] - trial.began if trial.began else trial.seconds
                trial.metrics = event["metrics"]
                trial.curve.append((trial.steps, trial.score))
                trial.config["compile"] = event["compiled"]  # a worker may have no compiler
                trial.episodes_bytes = event.get("episodes_bytes")
            case "checkpoint":
                trial.checkpoints = (*trial.checkpoints[-1:], event["name"])
                trial.saved_steps, trial.losses = event["steps"], 0
            case "restored":
                trial.restorations += ({k: event[k] for k in ("steps", "restarted", "problem")},)
            case "ended":
                trial.state, trial.reason = event["state"], event["reason"]
                trial.traceback, trial.runs = event.get("traceback"), event.get("runs")
                trial.interrupted = False
                # A lone training that raised may yet go on, once the fault is mended.
                if trial.state != "paused" and (self.is_search or trial.state != "failed"):
                    trial.checkpoints, trial.saved_steps = (), 0
            case "promoted" | "requeued" | "lost":
                trial.state, trial.reason, trial.interrupted = "pending", None, False
                trial.traceback = None
                trial.losses += event.get("counts", False)
                again = max(0, trial.steps - trial.saved_steps)
                self.repeated_steps += again * trial.models * (trial.of is None)
                trial.wall *= 1 - again / max(trial.steps, 1)

    def _give_up_confirming(self, reason: str) -> None:
        for run in self.retrials:
            if run.state == "paused":
                run.state, run.reason, run.interrupted = "pruned", reason, False

    def stop(self, state: str, reason: str | None) -> None:
        self.state, self.reason = state, reason
        for trial in (*self.trials, *self.retrials):
            if trial.state in UNDER_WAY:
                trial.state, trial.reason, trial.interrupted = "paused", reason, True

    def leaders(self, among: Iterable[int] | None = None) -> list[TrialRecord]:
        """The trials that can win, best first: those that completed, then the provisional ones."""

        def merit(trial: TrialRecord) -> tuple[Any, ...]:
            ties = (trial.metrics.get(key) for key in ("eval_return", "last_100_average_returns"))
            known = [(value is not None, value or 0) for value in ties]
            completed = trial.state == "completed"
            soonest = completed and "target_score" in trial.config
            return completed, trial.score, -trial.steps if soonest else trial.steps, known

        trials = self.trials if among is None else [self.trials[i] for i in sorted(among)]
        fit = (t for t in trials if t.score is not None and t.state not in ("failed", "diverged"))
        return sorted(fit, key=merit, reverse=True)

    def best(self) -> TrialRecord | None:
        """The winner of the confirmation, or without one the search's leader."""
        if self.evidence:
            return self.trials[int(self.evidence["trial"])]
        return next(iter(self.leaders()), None)

    def cost(self) -> dict[str, Any]:
        """Steps are summed over seeds and tasks."""
        search, confirmation = (
            sum(one.steps * one.models for one in group) for group in (self.trials, self.retrials)
        )
        return {
            "seconds": self.seconds,
            "trials": len(self.trials),
            "search_steps": search + self.repeated_steps,
            "confirmation_runs": len(self.retrials),
            "confirmation_steps": confirmation,
        }


def read_record(folder: Path, alive: bool | None = None) -> StudyRecord:
    """`alive` says whether a driver has the study, where the journal's lock cannot."""
    try:
        # Asked first: a driver that ends in between has written its last event by then.
        alive = journal.is_being_written(folder) if alive is None else alive
        events = journal.read_events(folder)
        record = StudyRecord(folder, next(events))
        for event in events:
            record.apply(event)
    except (FileNotFoundError, NotADirectoryError, StopIteration):
        raise InputError(
            f"{folder}: holds no study. Name the folder that run or train printed, under runs/."
        ) from None
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise InputError(f"{folder / journal.FILE_NAME}: is damaged ({error!r}).") from None
    if alive:  # perhaps still starting Ray
        record.state, record.reason = "running", None
    elif record.state == "running":
        record.stop("interrupted", GONE)
    return record
