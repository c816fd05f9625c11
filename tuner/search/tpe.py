"""hyperopt's tree of Parzen estimators, told the history afresh for each proposal."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tuner.search.base import ModelConfig, Searcher, Tried
from tuner.search.history import abridged
from tuner.space.space import Choice, Point, Range, dimensions

# hyperopt models the best ceil(GAMMA * sqrt(n)) trials. Its own 0.25 makes that a single trial
# up to n = 16, and one noisy return is too little to go by.
GAMMA = 0.5
MAX_LEADERS = 25  # hyperopt's own limit on them


class TPEConfig(ModelConfig):
    def build(self, tree: dict[str, Any], trials: int) -> Searcher:
        return TPE(tree, self.random_trials(trials))


class TPE:
    def __init__(self, tree: dict[str, Any], random_starts: int) -> None:
        from hyperopt.base import Domain  # takes a second to import, and only `run` needs it

        self._domain = Domain(lambda _: 0.0, _expression(tree))
        self._random_starts = random_starts
        self._scales = _scales(tree)

    def suggest(self, tried: Sequence[Tried], generator: np.random.Generator) -> Point | None:
        from hyperopt import tpe

        if len(tried) < self._random_starts:
            return None
        leaders = min(math.ceil(GAMMA * math.sqrt(len(tried))), MAX_LEADERS)
        told = abridged(tried, leaders, generator)
        gamma = (leaders - 0.5) / math.sqrt(len(told))  # parts the leaders from the rest just there
        history = _History([self._document(key, *trial) for key, trial in enumerate(told)])
        (proposal,) = tpe.suggest(
            [len(told)],
            self._domain,
            history,
            int(generator.integers(2**31)),
            n_startup_jobs=0,
            gamma=gamma,
            verbose=False,
        )
        point = {label: values[0].item() for label, values in proposal["vals"].items() if values}
        on_scales = ((label, size) for label, size in self._scales.items() if label in point)
        return point | {label: min(int(point[label] * size), size - 1) for label, size in on_scales}

    def _document(self, key: int, point: Point, rank: int) -> dict[str, Any]:
        """TPE only sorts by loss, so a rank serves as one."""
        on_scales = ((label, size) for label, size in self._scales.items() if label in point)
        point = point | {label: (point[label] + 0.5) / size for label, size in on_scales}
        values = {label: [point[label]] if label in point else [] for label in self._domain.params}
        ids = {label: [key] * len(held) for label, held in values.items()}
        misc = {"tid": key, "idxs": ids, "vals": values}
        return {"tid": key, "misc": misc, "result": {"loss": rank}}


class _History:
    """The two members of `hyperopt.Trials` that `tpe.suggest` uses, without its bookkeeping."""

    def __init__(self, trials: list[dict[str, Any]]) -> None:
        self.trials = trials

    def new_trial_docs(self, _ids: Any, _specs: Any, _results: Any, miscs: Any) -> Any:
        return miscs


def _scales(tree: Any) -> dict[str, int]:
    """The choices that are modelled as ranges, with the number of their options."""
    sizes: dict[str, int] = {}
    for choice in (one for one in dimensions(tree) if isinstance(one, Choice)):
        sizes |= (
            {choice.label: len(choice.options)} if choice.is_a_scale else _scales(choice.options)
        )
    return sizes


def _expression(tree: Any) -> list[Any]:
    from hyperopt import hp

    return [
        hp.uniform(dimension.label, 0, 1)
        if isinstance(dimension, Range) or dimension.is_a_scale
        else hp.choice(dimension.label, [_expression(option) for option in dimension.options])
        for dimension in dimensions(tree)
    ]
