"""Asynchronous successive halving (Li et al. 2020), in the form that stops trials."""

import math
from typing import Annotated

from pydantic import Field

from trainables.settings import Count, Real
from tuner.schedule.base import Scheduler, SchedulerConfig, Timeline

DEFAULT_GRACE = 1 / 6  # of the steps that are left once learning has started


class ASHAConfig(SchedulerConfig):
    grace_steps: Count | None = None
    reduction_factor: Annotated[Real, Field(ge=1.1)] = 3

    def build(self, timeline: Timeline) -> Scheduler:
        return ASHA(timeline, self.grace_steps, self.reduction_factor)


class ASHA(Scheduler):
    """At each rung a trial goes on only if it is among the best 1 in `factor` seen there so far.

    Ray's own ASHA keeps every tie, so all Pong trials at -21 would survive. Here tied trials share
    the places that better ones leave, in order of arrival, and no score is the worst score.
    """

    def __init__(self, timeline: Timeline, grace_steps: int | None, factor: float) -> None:
        super().__init__(timeline)
        self._factor = factor
        starts = [start for start in timeline.first_updates if start < self.steps] or [self.steps]
        rung = grace_steps or starts[-1] + (self.steps - starts[-1]) * DEFAULT_GRACE
        if grace_steps and grace_steps <= starts[0] < self.steps:
            self.warnings.append(
                f"Learning starts at step {starts[0]:,}, so the rungs up to there are left out. "
                "Raise scheduler.grace_steps."
            )
        # A trial is judged when it reports, so rungs move up to the next report.
        while (at := math.ceil(rung / timeline.report_every) * timeline.report_every) < self.steps:
            if rung > starts[0] and at not in self.rungs:
                self.rungs.append(at)
            rung *= factor
        self._seen: dict[int, list[tuple[float, bool]]] = {rung: [] for rung in self.rungs}

    def judge(self, rung: int, score: float | None, protected: bool) -> str | None:
        value = -math.inf if score is None or math.isnan(score) else score
        seen = self._seen[rung]
        places = math.ceil((len(seen) + 1) / self._factor)
        better = sum(other > value for other, _ in seen)
        tied = sum(other == value and went_on for other, went_on in seen)
        outscored = value == -math.inf and better > 0
        goes_on = protected or (better + tied < places and not outscored)
        seen.append((value, goes_on))
        if goes_on:
            return None
        standing = "it had no score" if value == -math.inf else f"its score was {value:.4g}"
        return (
            f"{standing} at the rung of {rung:,} steps, where only the best {places} of "
            f"{len(seen)} go on ({better} scored higher, {tied} with the same came first)"
        )

    def expected_steps(self, taken: int) -> float:
        total, chance = 0.0, 1.0
        for stop in (stop for stop in (*self.rungs, self.steps) if stop > taken):
            total += chance * (stop - taken)
            taken, chance = stop, chance / self._factor
        return total
