"""One trial, or one run of a confirmation, as the journal has it so far."""

from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

ACTIVE_STATES = ("pending", "running")
UNFINISHED = (*ACTIVE_STATES, "paused")
EVALUATION_OBJECTIVES = ("eval_return", "success_rate")
Key = int | str
"""Names a training to a worker: a trial's number, or `c3` for a run of a confirmation."""


@dataclass(slots=True)
class TrialRecord:
    id: int
    config: dict[str, Any]
    """A complete study file for this trial alone."""
    searched: dict[str, Any]
    origin: str
    """`baseline`, `random`, `modelled`, `grid` or `warm`. In confirmation, the run's purpose."""
    point: dict[str, float] | None
    of: int | None = None
    """For a run of a confirmation, the trial that it retrains."""
    state: str = "pending"
    steps: int = 0
    seconds: float = 0.0
    compile_seconds: float = 0.0
    """The part of `seconds` that went to compiling."""
    began: float = 0.0
    wall: float = 0.0
    """From its start to its last report, with evaluation and without its pauses."""
    metrics: dict[str, float | None] = field(default_factory=dict)
    curve: list[tuple[int, float | None]] = field(default_factory=list)
    reason: str | None = None
    traceback: str | None = None
    interrupted: bool = False
    """It is paused because the study stopped, and not by the scheduler."""
    built: bool = True
    """False until a worker has resolved a `config` whose environment gave the driver no answer."""
    set_aside: bool = False
    """It lost its worker or failed, and has not reported since."""
    out_of_time: str | None = None
    """The state that it was in when the time limit ended it. More time takes it up again."""
    checkpoints: tuple[str, ...] = ()
    """The names of the last two, oldest first."""
    saved_steps: int = 0
    num_failures: int = 0
    """Of its worker, since its last checkpoint."""
    restorations: tuple[dict[str, Any], ...] = ()
    episodes_bytes: int | None = 0
    """The length of its file of episodes at its last report. Formats 1 and 2 do not say."""
    runs: list[dict[str, float | None]] | None = None
    """Each seed's own metrics, at the end of a `train`."""
    redo: dict[str, Any] | None = None
    """If a damaged journal left it in doubt: the `steps` that it is known to reach, and the
    state and reason of its `end` there, if that is known too."""

    def resolve_end(self, end: tuple[str, str] | None) -> tuple[str, str] | None:
        """In place of the scheduler's `end`, which would now rest on trials that came later."""
        if self.redo is None:
            return end
        if self.steps < self.redo["steps"]:
            return None
        return tuple(self.redo["end"]) if self.redo["end"] else end

    @property
    def score(self) -> float | None:
        return self.metrics.get("score")

    @property
    def smoothed_score(self) -> float | None:
        return self.smoothed_score_at(self.steps) if self._swings else self.score

    @property
    def _swings(self) -> bool:
        """A trial that may stop at a target ends on its best, and so would another seed."""
        return (
            self.config.get("objective") in EVALUATION_OBJECTIVES
            and "target_score" not in self.config
        )

    def smoothed_score_at(self, steps: int) -> float | None:
        """The score as a forecast of another seed's.

        An evaluation is of one moment's policy, and swings from report to report. So those of the
        last quarter of the steps are averaged. The other objectives are averages already.
        """
        scores = [score for at, score in self.curve if 0.75 * steps < at <= steps]
        if not scores or scores[-1] is None:
            return None
        return fmean(score for score in scores if score is not None) if self._swings else scores[-1]

    @property
    def seeds(self) -> list[int]:
        return list(range(self.config["seed"], self.config["seed"] + self.config["seeds"]))

    @property
    def models(self) -> int:
        """One for each seed and task."""
        env = self.config.get("env")
        return len(self.seeds) * (len(env) if isinstance(env, list) else 1)

    @property
    def full_wall(self) -> float:
        """What all of its steps would take, at its pace so far."""
        if self.state == "completed":
            return self.wall
        return self.wall * int(self.config["steps"]) / max(self.steps, 1)

    @property
    def key(self) -> Key:
        return self.id if self.of is None else f"c{self.id}"

    @property
    def has_outcome(self) -> bool:
        """It ended by itself, so it says something of its configuration."""
        return self.state in ("completed", "failed", "diverged")

    @property
    def outcome(self) -> float | None:
        return self.score if self.state == "completed" else None

    @property
    def final_smoothed_score(self) -> float | None:
        return self.smoothed_score if self.state == "completed" else None
