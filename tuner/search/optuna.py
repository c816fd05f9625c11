"""Optuna's multivariate TPE, fitted to the history anew for each suggestion."""

import math
import warnings
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np

from trainables.common.settings import SettingError, install
from tuner.search.base import ModelConfig, Searcher, Tried
from tuner.space.space import Choice, Point, Range, all_dimensions, point_of

GOOD_SHARE, MAX_GOOD = 0.1, 25  # Optuna's defaults for how many trials TPE treats as good
MAX_HISTORY = 200  # the time of one suggestion grows with the history


class OptunaConfig(ModelConfig):
    def build(self, tree: dict[str, Any]) -> Searcher:
        return Optuna(tree)

    def problems(self, tree: dict[str, Any]) -> list[SettingError]:
        missing = SettingError(("search",), f"needs Optuna. Install it: {install('optuna')}")
        return [] if find_spec("optuna") else [missing]


class Optuna(Searcher):
    def __init__(self, tree: dict[str, Any]) -> None:
        from optuna import distributions, logging

        logging.set_verbosity(logging.ERROR)
        self._tree = tree
        self._distributions: dict[str, Any] = {
            one.label: distributions.FloatDistribution(0, 1)
            if isinstance(one, Range)
            else distributions.CategoricalDistribution(range(len(one.options)))
            for one in all_dimensions(tree)
        }

    def suggest(self, tried: Sequence[Tried], generator: np.random.Generator) -> list[Point]:
        import optuna

        good = min(math.ceil(GOOD_SHARE * len(tried)), MAX_GOOD)
        with warnings.catch_warnings(action="ignore"):  # Optuna calls these options experimental
            sampler = optuna.samplers.TPESampler(
                n_startup_trials=0,
                seed=int(generator.integers(2**31)),
                gamma=lambda count: min(good, count),
                multivariate=True,
                group=True,
            )
        study = optuna.create_study(sampler=sampler)
        for point, rank in _subsample(tried, good, generator):
            used = {label: self._distributions[label] for label in point}
            study.add_trial(optuna.trial.create_trial(params=point, distributions=used, value=rank))
        trial = study.ask()

        def pick(one: Range | Choice) -> float:
            if isinstance(one, Range):
                return trial.suggest_float(one.label, 0, 1)
            return trial.suggest_categorical(one.label, range(len(one.options)))

        return [point_of(self._tree, pick)]


def _subsample(tried: Sequence[Tried], keep: int, generator: np.random.Generator) -> list[Tried]:
    """The best `keep` and a random sample of the rest, oldest first, because TPE weighs by age."""
    if len(tried) <= MAX_HISTORY:
        return list(tried)
    by_rank = np.argsort([trial.rank for trial in tried])
    sample = generator.choice(by_rank[keep:], MAX_HISTORY - keep, replace=False)
    return [tried[index] for index in sorted([*by_rank[:keep], *sample])]
