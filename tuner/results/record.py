"""A study's state, as the sum of its journal's events."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tuner.errors import InputError
from tuner.results import journal
from tuner.results.journal import Event

UNDER_WAY = ("pending", "running")


@dataclass
class TrialRecord:
    id: int
    config: dict[str, Any]
    """A complete study file for this trial alone."""
    searched: dict[str, Any]
    origin: str
    """`baseline`, `random` or `modelled`."""
    point: dict[str, float] | None
    state: str = "pending"
    steps: int = 0
    seconds: float = 0.0
    compile_seconds: float = 0.0
    """The part of `seconds` that went to compiling."""
    metrics: dict[str, float | None] = field(default_factory=dict)
    curve: list[tuple[int, float | None]] = field(default_factory=list)
    reason: str | None = None
    traceback: str | None = None

    @property
    def score(self) -> float | None:
        return self.metrics.get("score")

    @property
    def seeds(self) -> list[int]:
        return list(range(self.config["seed"], self.config["seed"] + self.config["seeds"]))


class StudyRecord:
    def __init__(self, folder: Path, created: Event) -> None:
        self.folder = folder
        self.study: dict[str, Any] = created["study"]
        self.versions: dict[str, str] = created["versions"]
        self.started: float = created["time"]
        self.updated = self.started
        self.state = "running"
        self.reason: str | None = None
        self.trials: list[TrialRecord] = []

    def apply(self, event: Event) -> None:
        self.updated = event["time"]
        match event["event"]:
            case "trial":
                keys = ("trial", "config", "searched", "origin", "point")
                self.trials.append(TrialRecord(*(event[key] for key in keys)))
            case "started":
                self.trials[event["trial"]].state = "running"
            case "report":
                trial = self.trials[event["trial"]]
                trial.steps, trial.seconds = event["steps"], event["seconds"]
                trial.compile_seconds = event.get("compile_seconds", 0.0)  # older folders lack it
                trial.metrics = event["metrics"]
                trial.curve.append((trial.steps, trial.score))
                trial.config["compile"] = event["compiled"]  # a worker may have no compiler
            case "ended":
                trial = self.trials[event["trial"]]
                trial.state, trial.reason = event["state"], event["reason"]
                trial.traceback = event.get("traceback")
            case "stopped":
                self.stop(event["state"], event["reason"])

    def stop(self, state: str, reason: str | None) -> None:
        self.state, self.reason = state, reason
        for trial in self.trials:
            if trial.state in UNDER_WAY:
                trial.state, trial.reason = "paused", reason

    def leaders(self, among: Iterable[int] | None = None) -> list[TrialRecord]:
        """The trials that can win, best first: those that completed, then the provisional ones."""

        def merit(trial: TrialRecord) -> tuple[Any, ...]:
            ties = (trial.metrics.get(key) for key in ("eval_return", "last_100_average_returns"))
            known = [(value is not None, value or 0) for value in ties]
            return trial.state == "completed", trial.score, trial.steps, known

        trials = self.trials if among is None else [self.trials[i] for i in sorted(among)]
        fit = (t for t in trials if t.score is not None and t.state not in ("failed", "diverged"))
        return sorted(fit, key=merit, reverse=True)

    def best(self) -> TrialRecord | None:
        return next(iter(self.leaders()), None)


def read_record(folder: Path) -> StudyRecord:
    try:
        # Asked first: a driver that ends in between has written its last event by then.
        alive = journal.is_being_written(folder)
        events = journal.read_events(folder)
        record = StudyRecord(folder, next(events))
        for event in events:
            record.apply(event)
    except (FileNotFoundError, NotADirectoryError, StopIteration):
        raise InputError(
            f"{folder}: holds no study. Name the folder that run or train printed, under runs/."
        ) from None
    except (KeyError, IndexError, TypeError) as error:
        raise InputError(f"{folder / journal.FILE_NAME}: is damaged ({error!r}).") from None
    if record.state == "running" and not alive:
        record.stop("interrupted", "the process that ran the study is gone")
    return record
