"""Asynchronous successive halving (Li et al. 2020), in the form that stops trials."""

import math
from typing import Annotated

from pydantic import Field

from trainables.common.settings import Count, Real
from tuner.schedule.base import Scheduler, SchedulerConfig, Timeline, standing
from tuner.schedule.halving import Halving
from tuner.schedule.promotion import Promotion


class ASHAConfig(SchedulerConfig):
    grace_steps: Count | None = None
    reduction_factor: Annotated[Real, Field(ge=1.1)] = 3
    pause: bool = False

    def build(self, timeline: Timeline) -> Scheduler:
        return (Promotion if self.pause else ASHA)(
            timeline, self.grace_steps, self.reduction_factor
        )


class ASHA(Halving):
    """At each rung a trial goes on only if it is among the best 1 in `factor` seen there so far.

    A trial that none has beaten goes on. Ties further down share the places that better trials
    leave, in order of arrival. Ray's own ASHA keeps those too, so all Pong trials at -21 survive.
    """

    def __init__(self, timeline: Timeline, grace_steps: int | None, factor: float) -> None:
        super().__init__(timeline, grace_steps, factor)
        self._seen: dict[int, list[tuple[float, bool]]] = {rung: [] for rung in self.rungs}

    def _judge(self, rung: int, score: float, protected: bool, trial: int) -> str | None:
        seen = self._seen[rung]
        places = math.ceil((len(seen) + 1) / self.factor)
        better = sum(other > score for other, _ in seen)
        tied = sum(other == score and went_on for other, went_on in seen)
        goes_on = protected or not better or better + tied < places
        seen.append((score, goes_on))
        if goes_on:
            return None
        return (
            f"{standing(score)} at the rung of {rung:,} steps, where only the best {places} of "
            f"{len(seen)} go on ({better} scored higher, {tied} with the same came first)"
        )
