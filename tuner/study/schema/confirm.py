"""The `confirm` section, and how many runs a confirmation makes."""

import heapq
import math
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Annotated, NamedTuple, TypeVar

from pydantic import AfterValidator

from trainables.common.settings import Count, Settings

RACE_SHARE = 0.25  # the runs that choose the winner, for each full trial's worth of the search
PUBLISHING_SHARE = 0.125
MIN_RACE, MAX_RACE = 4, 60
MIN_SEEDS, MAX_SEEDS = 2, 10
WIDTH = 1.5  # a round's candidates, over the root of the runs that are left
T = TypeVar("T")


def _enough_for_an_interval(seeds: int) -> int:
    if seeds < MIN_SEEDS:
        raise ValueError(f"must be at least {MIN_SEEDS}, because one seed gives no interval")
    return seeds


class Sizes(NamedTuple):
    top: int
    """How many of the best trials are candidates."""
    rounds: tuple[int, ...]
    """For each seed that chooses the winner, the most candidates that get it, baseline included."""
    publishing: int
    """The new seeds that the reported score is the mean of."""
    baseline: bool
    baseline_races: bool = True
    """If not, it gets only the seeds of the reported score, unless it leads the search."""

    @property
    def runs(self) -> int:
        """The most runs that these sizes can need."""
        return sum(self.rounds) + self.publishing * (1 + self.baseline)

    def seconds(self, racing: Sequence[float], published: Sequence[float], workers: int) -> float:
        """The wall time, from that of each candidate in the order in which the race ranks them.

        `published` has the winner's, and then any baseline's. A round's slowest run begins first.
        """
        runs = [sorted(racing[:places], reverse=True) for places in self.rounds if len(racing) > 1]
        # Where a round drops candidates by rank, the next must wait for its end.
        stages = runs if len(set(self.rounds)) > 1 else [list(chain(*runs))]
        stages.append([one for one, _ in in_turns(published, range(self.publishing))])
        return sum(_wall_seconds(stage, workers) for stage in stages)


def in_turns(published: Sequence[T], seeds: Sequence[int]) -> list[tuple[T, int]]:
    """Should the time run out, the winner has its score first, and the comparison next."""
    turns = [seeds[:MIN_SEEDS], *([seed] for seed in seeds[MIN_SEEDS:])]
    return [(one, seed) for turn in turns for one in published for seed in turn]


def _wall_seconds(runs: Sequence[float], workers: int) -> float:
    """Of a stage in which each run goes to the first worker that is free."""
    free_at = [0.0] * min(len(runs), workers)
    for seconds in runs:
        heapq.heapreplace(free_at, free_at[0] + seconds)
    return max(free_at, default=0.0)


class ConfirmConfig(Settings):
    top: Count | None = None
    seeds: Annotated[Count, AfterValidator(_enough_for_an_interval)] | None = None
    baseline: bool = True

    @property
    def is_explicit(self) -> bool:
        return bool(self.top or self.seeds)

    @property
    def largest_share(self) -> float:
        """Of a time limit or a step budget."""
        return 0.75 if self.is_explicit else 0.4

    def race_within(self, runs: float, seeds: int, has_baseline: bool) -> int:
        """How many of a step budget's `runs` choose the winner. A trial takes `seeds` of them.

        By default a small race gets none, as it is worth less than the trials that it costs.
        """
        most = min(runs * self.largest_share, runs - seeds)
        race = sum(next(self.options(runs / (1 + RACE_SHARE), has_baseline, most)).rounds)
        return race if race >= MIN_RACE or self.is_explicit else 0

    def options(
        self,
        full_trials: float,
        has_baseline: bool = True,
        most: float = math.inf,
        race_share: float = RACE_SHARE,
    ) -> Iterator[Sizes]:
        """The preferred sizes after a search worth `full_trials`, then ever smaller ones.

        None has more than `most` runs that choose the winner.
        """
        baseline, is_small = self.baseline and has_baseline, full_trials < 7
        race = min(round(race_share * full_trials), MAX_RACE)
        if race < MIN_RACE:
            race = 0 if is_small else 2 + baseline
        usual = min(max(int(PUBLISHING_SHARE * full_trials), 3), MAX_SEEDS)
        sizes = _halving(race, self.seeds or (MIN_SEEDS if is_small else usual), baseline)
        if self.is_explicit:
            top = self.top or sizes.top
            seeds = self.seeds or min(max(race // (top + baseline), int(top > 1)), usual)
            sizes = sizes._replace(top=top, rounds=(top + baseline,) * seeds * (top + baseline > 1))
        if sum(sizes.rounds) > most:
            sizes = _halving(int(most), sizes.publishing, baseline, sizes.top)
        yield sizes
        top, race, publishing = sizes.top, sum(sizes.rounds), sizes.publishing
        while race or publishing > MIN_SEEDS:
            fewer_seeds = publishing > MIN_SEEDS + race // 2
            race, publishing = race - (not fewer_seeds), publishing - fewer_seeds
            sizes = _halving(race, publishing, baseline, top)
            yield sizes


def _halving(runs: int, publishing: int, baseline: bool, top: int = MAX_RACE) -> Sizes:
    """Spends `runs` on rounds of ever fewer candidates."""
    rounds, most = list[int](), top + baseline
    while min(runs, most) >= 2:
        places = min(max(round(WIDTH * math.sqrt(runs)), 2), runs)
        rounds.append(most := min(places + (runs - places == 1), most))
        runs -= most
    return Sizes(rounds[0] - baseline if rounds else 1, tuple(rounds), publishing, baseline)
