"""hyperopt's tree-structured Parzen estimator, fitted to the history anew for each suggestion."""

import math
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from tuner.search.base import ModelConfig, Searcher, Tried
from tuner.search.history import subsample
from tuner.space.space import Choice, Point, Range, all_dimensions, dimensions

# TPE treats the best ceil(GAMMA * sqrt(n)) trials as good. hyperopt's default of 0.25 makes that a
# single trial up to n = 16, and one return is too noisy for that.
GAMMA = 0.5
MAX_GOOD = 25  # hyperopt's own limit


class TPEConfig(ModelConfig):
    def build(self, tree: dict[str, Any], trials: int) -> Searcher:
        return TPE(tree, self.random_trials(trials))


class TPE(Searcher):
    def __init__(self, tree: dict[str, Any], random_starts: int) -> None:
        from hyperopt.base import Domain  # takes a second to import, and only `run` needs it

        self._domain = Domain(lambda _: 0.0, _expression(tree))
        self._random_starts = random_starts
        choices = (one for one in all_dimensions(tree) if isinstance(one, Choice))
        self._ordinals = {one.label: len(one.options) for one in choices if one.is_ordinal}
        """The choices that are modelled as ranges, each with its number of options."""

    def suggest(self, tried: Sequence[Tried], generator: np.random.Generator) -> Point | None:
        from hyperopt import tpe

        if len(tried) < self._random_starts:
            return None
        good = min(math.ceil(GAMMA * math.sqrt(len(tried))), MAX_GOOD)
        sample = subsample(tried, good, generator)
        gamma = (good - 0.5) / math.sqrt(len(sample))  # makes hyperopt split at exactly `good`
        # All that `tpe.suggest` uses of `hyperopt.Trials`, without its bookkeeping.
        documents = [self._document(key, *trial) for key, trial in enumerate(sample)]
        history = SimpleNamespace(trials=documents, new_trial_docs=lambda *parts: parts[-1])
        seed = int(generator.integers(2**31))
        (proposal,) = tpe.suggest(
            [len(sample)], self._domain, history, seed, n_startup_jobs=0, gamma=gamma, verbose=False
        )
        point = {label: values[0].item() for label, values in proposal["vals"].items() if values}
        ordinals = ((label, size) for label, size in self._ordinals.items() if label in point)
        return point | {label: min(int(point[label] * size), size - 1) for label, size in ordinals}

    def _document(self, key: int, point: Point, rank: int) -> dict[str, Any]:
        """A trial in hyperopt's format. TPE only sorts by loss, so the rank serves as the loss."""
        ordinals = ((label, size) for label, size in self._ordinals.items() if label in point)
        point = point | {label: (point[label] + 0.5) / size for label, size in ordinals}
        values = {label: [point[label]] if label in point else [] for label in self._domain.params}
        ids = {label: [key] * len(held) for label, held in values.items()}
        misc = {"tid": key, "idxs": ids, "vals": values}
        return {"tid": key, "misc": misc, "result": {"loss": rank}}


def _expression(tree: Any) -> list[Any]:
    from hyperopt import hp

    return [
        hp.uniform(dimension.label, 0, 1)
        if isinstance(dimension, Range) or dimension.is_ordinal
        else hp.choice(dimension.label, [_expression(option) for option in dimension.options])
        for dimension in dimensions(tree)
    ]
