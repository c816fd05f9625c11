"""The `confirm` section, and how many runs a confirmation makes."""

import math
from collections.abc import Iterator, Sequence
from typing import Annotated, NamedTuple

from pydantic import AfterValidator

from trainables.common.settings import Count, Settings

RUNS_PER_FULL_TRIAL = 0.5  # so confirmation is a third of a large study
MAX_TOP, MAX_SEEDS = 5, 10


def _enough_for_an_interval(seeds: int) -> int:
    if seeds < 2:
        raise ValueError("must be at least 2, because one seed gives no interval")
    return seeds


class Sizes(NamedTuple):
    top: int
    """How many of the best trials are candidates."""
    choosing: int
    """The most seeds that a candidate gets before the winner is chosen."""
    publishing: int
    """The new seeds that the reported score is the mean of."""
    baseline: bool

    @property
    def runs(self) -> int:
        """The most runs that these sizes can need."""
        candidates = self.top + self.baseline
        return candidates * self.choosing * (candidates > 1) + self.publishing * (1 + self.baseline)

    def seconds(self, candidates: Sequence[float], max_concurrent: int) -> float:
        """The wall time, if no candidate is dropped and the slowest wins. A baseline comes last."""
        if len(candidates) == 1:
            return _wall_seconds([*candidates] * self.publishing, max_concurrent)
        published = [max(candidates[:-1]), candidates[-1]] if self.baseline else [max(candidates)]
        choosing = _wall_seconds([*candidates] * self.choosing, max_concurrent)
        return choosing + _wall_seconds(published * self.publishing, max_concurrent)


def _wall_seconds(runs: Sequence[float], max_concurrent: int) -> float:
    """Estimates the wall time of a stage, whose last runs leave the other workers idle."""
    slowest = max(runs, default=0.0)
    spread_out = sum(runs) / max_concurrent + slowest * (1 - 1 / max_concurrent)
    return min(spread_out, slowest * math.ceil(len(runs) / max_concurrent))


class ConfirmConfig(Settings):
    top: Count | None = None
    seeds: Annotated[Count, AfterValidator(_enough_for_an_interval)] | None = None
    baseline: bool = True

    @property
    def share_of_time(self) -> float:
        """The largest share of a time limit to reserve. Explicit sizes get a larger one."""
        return 0.4 if self.top is None and self.seeds is None else 0.75

    def options(self, full_trials: float) -> Iterator[Sizes]:
        """The preferred sizes after a search worth `full_trials`, then ever smaller ones."""
        runs = round(full_trials * RUNS_PER_FULL_TRIAL)
        publishing = self.seeds or (2 if runs < 4 else min(max(runs // 4, 3), MAX_SEEDS))
        left = max(0, runs - publishing * (1 + self.baseline))
        top = self.top or (1 if runs < 4 else min(max(round(math.sqrt(left)), 2), MAX_TOP))
        choosing = self.seeds or min(max(left // (top + 1), int(top > 1)), publishing)
        sizes = Sizes(top, choosing, publishing, self.baseline)
        yield sizes
        floors = (
            {"choosing": 2, "publishing": 4, "top": 4},
            {"publishing": 3, "choosing": 1, "top": 2},
        )
        for floor in (*floors, {"publishing": 2, "top": 1}):
            for name, minimum in floor.items():
                while getattr(sizes, name) > minimum:
                    sizes = sizes._replace(**{name: getattr(sizes, name) - 1})
                    yield sizes
        if sizes.baseline:
            yield sizes._replace(choosing=0)
            yield sizes._replace(baseline=False)
