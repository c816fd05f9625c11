"""What a scheduler is. The base class is the one that never prunes."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from trainables.common.settings import Settings

DEFAULT_GRACE = 1 / 6  # of the steps that are left once learning has started
MIN_SAVING = 0.2  # of a trial's steps: a later rung throws away a result that is nearly paid for


@dataclass(frozen=True)
class Timeline:
    """A study's trials on the scheduler's clock, which is environment steps."""

    steps: int
    report_every: int
    first_updates: list[int]
    """When learning starts, across the space, in rising order."""


class Scheduler:
    stopped_state: Literal["pruned", "paused"] = "pruned"

    def __init__(self, timeline: Timeline) -> None:
        self.steps, self._report_every = timeline.steps, timeline.report_every
        self._starts = [s for s in timeline.first_updates if s < self.steps] or [self.steps]
        self.rungs: list[int] = []
        self.warnings: list[str] = []

    def should_prune(
        self, rung: int, score: float | None, protected: bool, trial: int = 0
    ) -> str | None:
        """Record a trial at one of `rungs`. Returns why it must stop, or None.

        Having no score is no evidence, as a long episode may be a good one. Such a trial goes on,
        and takes no other's place.
        """
        if score is None or math.isnan(score):
            return None
        return self._judge(rung, score, protected, trial)

    def _judge(self, rung: int, score: float, protected: bool, trial: int) -> str | None:
        return None

    def promote(self, last_call: bool) -> int | None:
        """A paused trial that is to go on. At the last call no other trial is to come."""
        return None

    def promoted(self, trial: int) -> None:
        """Takes note of a promotion that an earlier driver made."""

    def chance_to_pass(self, rung: int) -> float:
        return 1.0

    def expected_steps(self, taken: int) -> float:
        """The steps that a trial has left after `taken`, on average."""
        total, chance = 0.0, 1.0
        for stop in (stop for stop in (*self.rungs, self.steps) if stop > taken):
            total += chance * (stop - taken)
            taken, chance = stop, chance * (stop in self.rungs and self.chance_to_pass(stop))
        return total

    def first_rung(self, grace_steps: int | None) -> float:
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

    def place_rungs(self, rising: Iterable[float]) -> None:
        for rung in rising:
            if self._too_late(rung):
                break
            if rung > self._starts[0] and (at := self._next_report(rung)) not in self.rungs:
                self.rungs.append(at)

    def _next_report(self, rung: float) -> int:
        """A trial is judged when it reports, so rungs move up to there."""
        return math.ceil(rung / self._report_every) * self._report_every

    def _too_late(self, rung: float) -> bool:
        return self.steps - self._next_report(rung) < MIN_SAVING * self.steps


class SchedulerConfig(Settings):
    name: str

    def build(self, timeline: Timeline) -> Scheduler:
        return Scheduler(timeline)


def standing(score: float) -> str:
    return f"its score was {score:.4g}"
