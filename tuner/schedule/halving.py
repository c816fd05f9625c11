"""The rungs of successive halving: each is `factor` times further, and one in `factor` passes."""

from itertools import count

from tuner.schedule.base import Scheduler, Timeline


class Halving(Scheduler):
    def __init__(self, timeline: Timeline, grace_steps: int | None, factor: float) -> None:
        super().__init__(timeline)
        self.factor = factor
        first = self.first_rung(grace_steps)
        self.place_rungs(first * factor**power for power in count())

    def chance_to_pass(self, rung: int) -> float:
        return 1 / self.factor
