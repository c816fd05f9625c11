"""Optuna's multivariate TPE, told the history afresh for each proposal."""

import warnings
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np

from trainables.common.settings import SettingError, install
from tuner.search.base import ModelConfig, Searcher, Tried
from tuner.search.history import abridged
from tuner.space.space import Point, Range, dimensions

LEADING_SHARE, MAX_LEADERS = 0.1, 25  # Optuna's own


class OptunaConfig(ModelConfig):
    def build(self, tree: dict[str, Any], trials: int) -> Searcher:
        return Optuna(tree, self.random_trials(trials))

    def problems(self, tree: dict[str, Any]) -> list[SettingError]:
        missing = SettingError(("search",), f"needs Optuna. Install it: {install('optuna')}")
        return [] if find_spec("optuna") else [missing]


class Optuna:
    def __init__(self, tree: dict[str, Any], random_starts: int) -> None:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._tree, self._random_starts = tree, random_starts
        self._distributions = _distributions(tree)

    def suggest(self, tried: Sequence[Tried], generator: np.random.Generator) -> Point | None:
        import optuna

        if len(tried) < self._random_starts:
            return None
        leaders = min(int(np.ceil(LEADING_SHARE * len(tried))), MAX_LEADERS)
        with warnings.catch_warnings(action="ignore"):  # it calls these options experimental
            sampler = optuna.samplers.TPESampler(
                n_startup_trials=0,
                seed=int(generator.integers(2**31)),
                gamma=lambda told: min(leaders, told),
                multivariate=True,
                group=True,
            )
        study = optuna.create_study(sampler=sampler)
        for point, rank in abridged(tried, leaders, generator):
            used = {label: self._distributions[label] for label in point}
            study.add_trial(optuna.trial.create_trial(params=point, distributions=used, value=rank))
        return _suggest(study.ask(), self._tree)


def _distributions(tree: Any) -> dict[str, Any]:
    from optuna.distributions import CategoricalDistribution, FloatDistribution

    found: dict[str, Any] = {}
    for each in dimensions(tree):
        if isinstance(each, Range):
            found[each.label] = FloatDistribution(0, 1)
        else:
            found[each.label] = CategoricalDistribution(range(len(each.options)))
            found |= _distributions(each.options)
    return found


def _suggest(trial: Any, tree: Any) -> Point:
    point: Point = {}
    for each in dimensions(tree):
        if isinstance(each, Range):
            point[each.label] = trial.suggest_float(each.label, 0, 1)
        else:
            index = trial.suggest_categorical(each.label, range(len(each.options)))
            point |= {each.label: index} | _suggest(trial, each.options[index])
    return point
