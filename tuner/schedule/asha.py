"""Asynchronous successive halving (Li et al. 2020), in its stopping and its promotion form."""

import math
from itertools import count
from typing import Annotated

from pydantic import Field

from trainables.common.settings import Count, Real
from tuner.schedule.base import Key, Result, Scheduler, SchedulerConfig, SchedulerContext


class ASHAConfig(SchedulerConfig):
    grace_steps: Count | None = None
    reduction_factor: Annotated[Real, Field(ge=1.1)] = 3
    pause: bool = False

    def build(self, context: SchedulerContext) -> Scheduler:
        return (PausingASHA if self.pause else ASHA)(context, self)


class ASHA(Scheduler):
    """Prunes a trial unless it is among the best 1 in `reduction_factor` at the rung so far.

    An unbeaten trial continues. Other ties share the remaining places in order of arrival.
    Ray's ASHA keeps all ties, so there every Pong trial at -21 survives.
    """

    def __init__(self, context: SchedulerContext, config: ASHAConfig) -> None:
        super().__init__(context)
        self._factor, first = config.reduction_factor, self._first_rung(config.grace_steps)
        self._place_rungs(first * self._factor**power for power in count())
        self._seen: dict[int, list[tuple[Key, bool]]] = {rung: [] for rung in self.rungs}

    def _reason_to_stop(self, rung: int, result: Result, protected: bool, trial: int) -> str | None:
        seen, key = self._seen[rung], self._key(result)
        places = math.ceil((len(seen) + 1) / self._factor)
        better = sum(other > key for other, _ in seen)
        tied = sum(other == key and continued for other, continued in seen)
        continues = protected or not better or better + tied < places
        seen.append((key, continues))
        if continues:
            return None
        ahead = "ranked higher" if result.violation else "scored better"
        return (
            f"where only the best {places} of {len(seen)} continue "
            f"({better} {ahead}, {tied} with the same score came first)"
        )

    def chance_to_pass(self, rung: int) -> float:
        return 1 / self._factor


class PausingASHA(ASHA):
    """Pauses trials until they are promoted, so the first to reach a rung have no advantage."""

    stopped_state = "paused"

    def __init__(self, context: SchedulerContext, config: ASHAConfig) -> None:
        super().__init__(context, config)
        self._keys: dict[int, dict[int, Key]] = {rung: {} for rung in self.rungs}
        self._paused_at: dict[int, int] = {}

    def _reason_to_stop(self, rung: int, result: Result, protected: bool, trial: int) -> str | None:
        self._keys[rung][trial] = self._key(result)
        if protected or trial in self._best(rung, round_up=False):
            return None
        self._paused_at[trial] = rung
        return f"not among the best one in {self._factor:g} of the {len(self._keys[rung])} there"

    def promote(self, no_more_trials: bool) -> int | None:
        # At the end, lower rungs go first, so that each is decided with all of its trials in.
        for rung in self.rungs if no_more_trials else reversed(self.rungs):
            for trial in self._best(rung, round_up=no_more_trials):
                if self._paused_at.get(trial) == rung:
                    del self._paused_at[trial]
                    return trial
        return None

    def promoted(self, trial: int) -> None:
        self._paused_at.pop(trial, None)

    def _best(self, rung: int, round_up: bool) -> list[int]:
        keys = self._keys[rung]
        places = (math.ceil if round_up else math.floor)(len(keys) / self._factor)
        ranked = sorted(keys, key=keys.__getitem__, reverse=True)
        unbeaten = sum(key == keys[ranked[0]] for key in keys.values())
        return ranked[: max(places, unbeaten)] if places else []
