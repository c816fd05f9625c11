"""The state of one trial or confirmation run, built from its journal events."""

import math
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from trainables.common.messages import Metrics
from trainables.common.objective import Objective, is_evaluated
from tuner.results import events
from tuner.results.events import Key as Key

ACTIVE_STATES = ("pending", "running")
ABLATION = "ablation"
UNFINISHED = (*ACTIVE_STATES, "paused")


@dataclass(slots=True)
class TrialRecord:
    id: int
    config: dict[str, Any]
    """A complete study file for this trial alone."""
    searched: dict[str, Any]
    origin: str
    """`baseline`, `warm`, `known`, `random`, `modelled` or `grid`, or a confirmation's purpose."""
    point: dict[str, float] | None
    of: int | None = None
    """For a confirmation or ablation run, the trial that it retrains."""
    state: str = "pending"
    steps: int = 0
    seconds: float = 0.0
    compile_seconds: float = 0.0
    """The part of `seconds` that was spent compiling."""
    devices: tuple[str, ...] = ()
    """Where it has trained: `cpu`, or the model of a GPU. A resumed run may have moved."""
    began: float = 0.0
    wall: float = 0.0
    """Seconds from its start to its last report, including evaluation and excluding pauses.

    For a run in a pack, it is the time that it would have taken alone.
    """
    metrics: Metrics = field(default_factory=dict)
    per_seed: list[Metrics] | None = None
    """Each seed's metrics at the last report. None where `metrics` says it all."""
    runs: list[Metrics] | None = None
    """The same, once it has completed or been pruned."""
    curve: list[tuple[int, float | None]] = field(default_factory=list)
    reason: str | None = None
    rung: int | None = None
    """Where the scheduler pruned or paused it."""
    ended_at: float | None = None
    """When it last ended, on the clock of `StudyRecord.seconds`."""
    traceback: str | None = None
    interrupted: bool = False
    """Whether it is paused because the study stopped, and not by the scheduler."""
    built: bool = True
    """False until a worker has resolved a `config` whose environment the driver could not probe."""
    set_aside: bool = False
    """Whether it failed or lost its worker, and has not reported since."""
    out_of_time: str | None = None
    """Its state before the time limit ended it. A longer limit continues it."""
    checkpoints: tuple[str, ...] = ()
    """The names of its last two checkpoints, oldest first."""
    saved_steps: int = 0
    num_failures: int = 0
    """How many times this run's worker has died since the last checkpoint."""
    restorations: tuple[dict[str, Any], ...] = ()
    episodes_bytes: int | None = 0
    """The length of its `episodes.csv` at the last report, if the journal has it."""
    redo: events.Redo | None = None
    """Set while damage to the journal leaves its result in doubt."""
    objective: Objective = field(init=False)
    constrained: dict[int, Metrics] = field(default_factory=dict)
    """The metrics that have a constraint, by the steps of each report."""

    def __post_init__(self) -> None:
        self.objective = Objective.of(self.config)

    def apply(self, event: events.RunEvent) -> None:
        match event:
            case events.Reported():
                self.steps, self.seconds = event.steps, event.seconds
                self.compile_seconds = event.compile_seconds
                self.episodes_bytes = event.episodes_bytes
                if self.began:
                    self.began += (event.time - self.began - self.wall) * (1 - event.share)
                self.wall = event.time - self.began if self.began else self.seconds
                self.metrics, self.per_seed = event.metrics, event.seed_metrics()
                self.curve.append((self.steps, self.score))
                if self.objective.bounds:
                    names = self.objective.constrained
                    self.constrained[self.steps] = {name: self.metrics.get(name) for name in names}
                self.config["compile"] = event.compiled  # a worker may have no compiler
                if event.device:
                    self._trained_on(event.device)
                self.set_aside = False
            case events.Resolved():
                self.config, self.built = event.config, True
            case events.Started():
                self.state, self.began = "running", event.time - self.wall
            case events.Checkpointed():
                self.checkpoints = (*self.checkpoints[-1:], event.name)
                self.saved_steps, self.num_failures = event.steps, 0
            case events.Restored(steps=steps, restarted=restarted, problem=problem):
                self.restorations += ({"steps": steps, "restarted": restarted, "problem": problem},)
            case events.Ended():
                self.state, self.reason, self.rung = event.state, event.reason, event.rung
                self.traceback, self.out_of_time = event.traceback, event.out_of_time
                has_result = self.state in ("completed", "pruned")
                self.runs = event.runs or (self.per_seed if has_result else None)
                self.interrupted, self.set_aside, self.redo = False, False, None
            case events.Promoted() | events.Requeued() | events.Lost():
                self.state, self.interrupted = "pending", False
                self.reason = self.rung = self.traceback = self.out_of_time = None
                self.wall *= 1 - self.unsaved_steps / max(self.steps, 1)
                if isinstance(event, events.Lost):
                    self.set_aside, self.num_failures = True, self.num_failures + event.counts

    def _trained_on(self, device: str) -> None:
        """Pins `resources.gpu`, or an export would retrain on whichever device a machine has."""
        self.devices = tuple(dict.fromkeys((*self.devices, device)))
        resources = self.config.get("resources", {})
        gpu = 0.0 if device == "cpu" else resources.get("gpu") or 1.0
        self.config["resources"] = resources | {"gpu": gpu}

    def forget_checkpoints(self) -> None:
        self.checkpoints, self.saved_steps = (), 0

    def never_promoted(self) -> events.End:
        """The end of a trial that is still paused when the search is over."""
        return events.End("pruned", f"{self.reason}, and it was never promoted", self.rung)

    def resolve_end(self, end: events.End | None) -> events.End | None:
        """The scheduler's `end`, unless this run is being retrained after damage to the journal.

        Such a run ends as it did before, since the scheduler has now seen later trials too.
        """
        if self.redo is None:
            return end
        return None if self.steps < self.redo.steps else self.redo.end or end

    @property
    def key(self) -> Key:
        return self.id if self.of is None else f"{self.stage[0]}{self.id}"

    @property
    def stage(self) -> str:
        if self.of is None:
            return "search"
        return ABLATION if self.origin == ABLATION else "confirmation"

    @property
    def seeds(self) -> list[int]:
        return list(range(self.config["seed"], self.config["seed"] + self.config["seeds"]))

    @property
    def models(self) -> int:
        """How many models it trains: one for each seed and task."""
        env, seeds = self.config.get("env"), int(self.config["seeds"])
        return seeds * len(env) if isinstance(env, list) else seeds

    @property
    def unsaved_steps(self) -> int:
        return max(0, self.steps - self.saved_steps)

    @property
    def full_wall(self) -> float:
        """The seconds that all of its steps would take at its speed so far."""
        if self.state == "completed":
            return self.wall
        return self.wall * int(self.config["steps"]) / max(self.steps, 1)

    @property
    def has_failed(self) -> bool:
        return self.state in ("failed", "diverged")

    @property
    def can_win(self) -> bool:
        return self.score is not None and not self.has_failed

    @property
    def has_outcome(self) -> bool:
        """Whether it ended by itself, so that its end is evidence about its configuration."""
        return self.state == "completed" or self.has_failed

    @property
    def score(self) -> float | None:
        return self.metrics.get("score")

    @property
    def outcome(self) -> float | None:
        return self.score if self.state == "completed" else None

    @property
    def violation(self) -> float:
        """Of the constraints at its last report. 0 if it keeps them all."""
        return self.objective.violation(self.metrics) if self.objective.bounds else 0.0

    def violation_at(self, steps: int) -> float:
        """At the last report up to `steps`."""
        reported = max((at for at in self.constrained if at <= steps), default=0)
        return self.objective.violation(self.constrained.get(reported, {}))

    def result_at(self, steps: int) -> tuple[float | None, float]:
        """The smoothed score and the violation, by which a scheduler compares trials."""
        return self.smoothed_score_at(steps), self.violation_at(steps)

    @property
    def feasible(self) -> bool | None:
        """Whether it keeps the constraints. None while it has no result to judge."""
        if self.has_failed or (self.state != "completed" and self.violation == math.inf):
            return None
        return not self.violation

    @property
    def smoothed_score(self) -> float | None:
        return self.smoothed_score_at(self.steps) if self._is_smoothed else self.score

    def smoothed_score_at(self, steps: int) -> float | None:
        """The best estimate of what another seed would score after `steps`.

        An evaluation tests one moment's policy and is noisy, so those of the last quarter of the
        steps are averaged. The other objectives are averages already.
        """
        scores = [score for at, score in self.curve if 0.75 * steps < at <= steps]
        if not scores or scores[-1] is None:
            return None
        return fmean(one for one in scores if one is not None) if self._is_smoothed else scores[-1]

    @property
    def _is_smoothed(self) -> bool:
        """Not with a target score: the trial ends on its best evaluation, as another seed would."""
        return is_evaluated(self.objective.metric) and "target_score" not in self.config
