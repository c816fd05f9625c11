"""The `confirm` section, and how many runs a confirmation makes."""

import math
from collections.abc import Iterator, Sequence
from typing import Annotated, NamedTuple

from pydantic import AfterValidator

from trainables.common.settings import Count, Settings

RUNS_FOR_EACH_FULL_TRIAL = 0.5  # of the search, so a third of a large study
MAX_TOP, MAX_SEEDS = 5, 10


def _enough_for_an_interval(seeds: int) -> int:
    if seeds < 2:
        raise ValueError("must be at least 2, for one seed gives no interval")
    return seeds


class Sizes(NamedTuple):
    top: int
    choosing: int
    """The most seeds that a candidate gets before the winner is chosen."""
    publishing: int
    baseline: bool

    @property
    def runs(self) -> int:
        """At most."""
        candidates = self.top + self.baseline
        return candidates * self.choosing * (candidates > 1) + self.publishing * (1 + self.baseline)

    def seconds(self, candidates: Sequence[float], max_concurrent: int) -> float:
        """The wall time, if no candidate is dropped and the slowest wins. A baseline comes last."""
        if len(candidates) == 1:
            return _wall([*candidates] * self.publishing, max_concurrent)
        published = [max(candidates[:-1]), candidates[-1]] if self.baseline else [max(candidates)]
        choosing = _wall([*candidates] * self.choosing, max_concurrent)
        return choosing + _wall(published * self.publishing, max_concurrent)


def _wall(runs: Sequence[float], max_concurrent: int) -> float:
    """The last runs of a stage leave the other workers idle."""
    slowest = max(runs, default=0.0)
    spread_out = sum(runs) / max_concurrent + slowest * (1 - 1 / max_concurrent)
    return min(spread_out, slowest * math.ceil(len(runs) / max_concurrent))


class ConfirmConfig(Settings):
    top: Count | None = None
    seeds: Annotated[Count, AfterValidator(_enough_for_an_interval)] | None = None
    baseline: bool = True

    @property
    def share_of_time(self) -> float:
        """The most that a time limit sets aside. Sizes that were asked for may take more."""
        return 0.4 if self.top is None and self.seeds is None else 0.75

    def options(self, full_trials: float) -> Iterator[Sizes]:
        """The sizes wanted after a search worth `full_trials`, then ever smaller ones."""
        runs = round(full_trials * RUNS_FOR_EACH_FULL_TRIAL)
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
            for name, least in floor.items():
                while getattr(sizes, name) > least:
                    sizes = sizes._replace(**{name: getattr(sizes, name) - 1})
                    yield sizes
        if sizes.baseline:
            yield sizes._replace(choosing=0)
            yield sizes._replace(baseline=False)
