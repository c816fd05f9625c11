"""The median stopping rule (Golovin et al. 2017), on the score at each of a few rungs."""

import math
from statistics import median

from trainables.common.settings import Count
from tuner.schedule.base import Scheduler, SchedulerConfig, Timeline, standing

MAX_RUNGS = 8


class MedianConfig(SchedulerConfig):
    grace_steps: Count | None = None
    min_trials: Count = 3

    def build(self, timeline: Timeline) -> Scheduler:
        return Median(timeline, self.grace_steps, self.min_trials)


class Median(Scheduler):
    """Stops a trial that is below the median of all who were at the rung before it."""

    def __init__(self, timeline: Timeline, grace_steps: int | None, min_trials: int) -> None:
        super().__init__(timeline)
        first = self.first_rung(grace_steps)
        self.place_rungs(first + (self.steps - first) * i / MAX_RUNGS for i in range(MAX_RUNGS))
        self._min_trials = min_trials
        self._seen: dict[int, list[float]] = {rung: [] for rung in self.rungs}

    def _judge(self, rung: int, score: float, protected: bool, trial: int) -> str | None:
        before = list(self._seen[rung])
        self._seen[rung].append(score)
        if protected or len(before) < self._min_trials or score >= (middle := median(before)):
            return None
        return (
            f"{standing(score)} at the rung of {rung:,} steps, below the median of "
            f"{middle:.4g} of the {len(before)} before it"
        )

    def chance_to_pass(self, rung: int) -> float:
        """Roughly: those who pass a rung are judged at the next against their like."""
        return 0.5 if rung == self.rungs[0] else math.sqrt(0.5)
