"""ASHA in the form that pauses every trial at a rung until it has earned its promotion."""

import math

from tuner.schedule.base import Timeline, standing
from tuner.schedule.halving import Halving


class Promotion(Halving):
    """Unlike the form that stops trials, it gives the first arrivals at a rung no free pass."""

    stopped_state = "paused"

    def __init__(self, timeline: Timeline, grace_steps: int | None, factor: float) -> None:
        super().__init__(timeline, grace_steps, factor)
        self._scores: dict[int, dict[int, float]] = {rung: {} for rung in self.rungs}
        self._waiting: dict[int, int] = {}  # the rung at which each paused trial is

    def _judge(self, rung: int, score: float, protected: bool, trial: int) -> str | None:
        self._scores[rung][trial] = score
        if protected or trial in self._best(rung, last_call=False):
            return None
        self._waiting[trial] = rung
        return (
            f"{standing(score)} at the rung of {rung:,} steps, not among the best one in "
            f"{self.factor:g} of the {len(self._scores[rung])} there"
        )

    def promote(self, last_call: bool) -> int | None:
        # At the last call, lower rungs go first, so that each is judged with all its trials in.
        for rung in self.rungs if last_call else reversed(self.rungs):
            for trial in self._best(rung, last_call):
                if self._waiting.get(trial) == rung:
                    del self._waiting[trial]
                    return trial
        return None

    def promoted(self, trial: int) -> None:
        self._waiting.pop(trial, None)

    def _best(self, rung: int, last_call: bool) -> list[int]:
        scores = self._scores[rung]
        places = (math.ceil if last_call else math.floor)(len(scores) / self.factor)
        ranked = sorted(scores, key=lambda trial: -scores[trial])
        unbeaten = sum(score == scores[ranked[0]] for score in scores.values())
        return ranked[: max(places, unbeaten)] if places else []
