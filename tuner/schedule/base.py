"""The base class of schedulers, which places rungs and never prunes.

A rung is a step count at which trials are compared with each other.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from trainables.common.objective import Objective
from trainables.common.settings import Settings

DEFAULT_GRACE = 1 / 6  # of the steps that are left once learning has started
MIN_SAVING = 0.2  # the share of a trial's steps that pruning at a rung must save
Key = tuple[float, float]


@dataclass(frozen=True)
class SchedulerContext:
    objective: Objective
    steps: int
    report_every: int
    first_updates: list[int]
    """The steps at which learning starts, across the search space, in ascending order."""


class Result(NamedTuple):
    """A trial at a rung. Compare two only through `Scheduler._key`."""

    score: float
    violation: float


class Scheduler:
    stopped_state: Literal["pruned", "paused"] = "pruned"

    def __init__(self, context: SchedulerContext) -> None:
        self.steps, self._report_every = context.steps, context.report_every
        self._objective = context.objective
        self._starts = [s for s in context.first_updates if s < self.steps] or [self.steps]
        self.rungs: list[int] = []
        self.warnings: list[str] = []

    def should_prune(
        self, rung: int, score: float | None, protected: bool, trial: int = 0, violation: float = 0
    ) -> str | None:
        """Records a trial's score at a rung. Returns why the trial must stop, or None.

        A trial with no score yet continues and is not counted, as a long episode may be a good one.
        The same goes for one whose constraints cannot be judged yet.
        """
        if score is None or math.isnan(score) or violation == math.inf:
            return None
        reason = self._reason_to_stop(rung, Result(score, violation), protected, trial)
        what = f"its score was {score:.4g}{' with a constraint broken' * bool(violation)}"
        return reason and f"{what} at the rung of {rung:,} steps, {reason}"

    def _reason_to_stop(self, rung: int, result: Result, protected: bool, trial: int) -> str | None:
        return None

    def _key(self, result: Result) -> Key:
        """Higher is better. No score makes up for a broken constraint."""
        return -result.violation, self._objective.key(result.score)

    def promote(self, no_more_trials: bool) -> int | None:
        """The next paused trial to continue, if there is one."""
        return None

    def promoted(self, trial: int) -> None:
        """Replays a promotion from the journal."""

    def chance_to_pass(self, rung: int) -> float:
        return 1.0

    def expected_steps(self, taken: int) -> float:
        """The steps that a trial has left after `taken`, on average."""
        total, chance = 0.0, 1.0
        for stop in (stop for stop in (*self.rungs, self.steps) if stop > taken):
            total += chance * (stop - taken)
            taken, chance = stop, chance * (stop in self.rungs and self.chance_to_pass(stop))
        return total

    def _first_rung(self, grace_steps: int | None) -> float:
        first, last = self._starts[0], self._starts[-1]
        if grace_steps and grace_steps <= first < self.steps:
            self.warnings.append(
                f"Learning starts at step {first:,}, so the rungs up to there are left out. "
                "Raise scheduler.grace_steps."
            )
        if grace_steps and grace_steps < self.steps and self._too_late(grace_steps):
            self.warnings.append(
                f"A rung at {grace_steps:,} of {self.steps:,} steps would save next to nothing, so "
                "no trial is pruned. Lower scheduler.grace_steps."
            )
        return grace_steps or last + (self.steps - last) * DEFAULT_GRACE

    def _place_rungs(self, ascending: Iterable[float]) -> None:
        for rung in ascending:
            if self._too_late(rung):
                break
            if rung > self._starts[0] and (at := self._next_report(rung)) not in self.rungs:
                self.rungs.append(at)

    def _next_report(self, rung: float) -> int:
        """A trial can be pruned only when it reports, so rungs are rounded up to a report."""
        return math.ceil(rung / self._report_every) * self._report_every

    def _too_late(self, rung: float) -> bool:
        return self.steps - self._next_report(rung) < MIN_SAVING * self.steps


class SchedulerConfig(Settings):
    name: str

    def build(self, context: SchedulerContext) -> Scheduler:
        return Scheduler(context)
