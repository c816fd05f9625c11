"""The median stopping rule (Golovin et al. 2017), applied at a few evenly spaced rungs."""

import math

from trainables.common.settings import Count
from tuner.schedule.base import Result, Scheduler, SchedulerConfig, SchedulerContext

MAX_RUNGS = 8


class MedianConfig(SchedulerConfig):
    grace_steps: Count | None = None
    min_trials: Count = 3

    def build(self, context: SchedulerContext) -> Scheduler:
        return Median(context, self)


class Median(Scheduler):
    """Prunes a trial that is worse than the median of those that reached the rung before it."""

    def __init__(self, context: SchedulerContext, config: MedianConfig) -> None:
        super().__init__(context)
        self._min_trials, first = config.min_trials, self._first_rung(config.grace_steps)
        self._place_rungs(first + (self.steps - first) * i / MAX_RUNGS for i in range(MAX_RUNGS))
        self._results: dict[int, list[Result]] = {rung: [] for rung in self.rungs}

    def _reason_to_stop(self, rung: int, result: Result, protected: bool, trial: int) -> str | None:
        earlier = sorted(self._results[rung], key=self._key)
        self._results[rung].append(result)
        if protected or len(earlier) < self._min_trials:
            return None
        middle, above = earlier[(len(earlier) - 1) // 2], earlier[len(earlier) // 2]
        if middle.violation == above.violation:
            middle = middle._replace(score=(middle.score + above.score) / 2)
        if self._key(result) >= self._key(middle):
            return None
        if result.violation > middle.violation:
            return f"further from the constraints than the median of the {len(earlier)} before it"
        return f"worse than the median of {middle.score:.4g} of the {len(earlier)} before it"

    def chance_to_pass(self, rung: int) -> float:
        """An estimate: after the first rung, survivors are compared mostly with each other."""
        return 0.5 if rung == self.rungs[0] else math.sqrt(0.5)
