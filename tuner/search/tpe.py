"""hyperopt's tree-structured Parzen estimator, fitted to the history anew for each suggestion.

TPE draws candidates from its density of the good trials. hyperopt would then choose key by key, by
the ratio to the other trials' density. The score model chooses instead, as it sees keys together.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from trainables.common.data import Array
from tuner.search.base import ModelConfig, Searcher, Tried
from tuner.space.space import Choice, Point, Range, all_dimensions, point_of

# TPE treats the best ceil(GAMMA * sqrt(n)) trials as good. hyperopt's default of 0.25 makes that a
# single trial up to n = 16, and one return is too noisy for that.
GAMMA = 0.5
MAX_GOOD, PRIOR_WEIGHT = 25, 1.0  # as in hyperopt
CANDIDATES = 48


class TPEConfig(ModelConfig):
    def build(self, tree: dict[str, Any]) -> Searcher:
        return TPE(tree)


class TPE(Searcher):
    def __init__(self, tree: dict[str, Any]) -> None:
        self._tree = tree

    def suggest(self, tried: Sequence[Tried], generator: np.random.Generator) -> list[Point]:
        size = min(math.ceil(GAMMA * math.sqrt(len(tried))), MAX_GOOD)
        good = [point for point, rank in tried if rank < size]
        draws = {one.label: _draws(one, good, generator) for one in all_dimensions(self._tree)}
        return [point_of(self._tree, lambda one: next(draws[one.label])) for _ in range(CANDIDATES)]


def _draws(
    dimension: Range | Choice, good: Sequence[Point], generator: np.random.Generator
) -> Iterator[float]:
    seen = np.array([point[dimension.label] for point in good if dimension.label in point])
    if isinstance(dimension, Range):
        return map(float, _in_unit_interval(seen, generator))
    options = len(dimension.options)
    if dimension.is_ordinal:
        return map(int, options * _in_unit_interval((seen + 0.5) / options, generator))
    counts = PRIOR_WEIGHT + np.bincount(seen.astype(int), minlength=options)
    return map(int, generator.choice(options, CANDIDATES, p=counts / counts.sum()))


def _in_unit_interval(seen: Array, generator: np.random.Generator) -> Array:
    from hyperopt import tpe  # takes a second to import, and only `run` needs it

    density, kept = tpe.adaptive_parzen_normal(seen, PRIOR_WEIGHT, 0.5, 1.0), np.empty(0)
    while len(kept) < CANDIDATES:  # hyperopt's bounded sampler loops over single draws
        draws = tpe.GMM1(*density, rng=generator, size=(4 * CANDIDATES,))
        kept = np.r_[kept, draws[(draws >= 0) & (draws < 1)]]
    return kept
