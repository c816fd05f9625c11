"""Learns where in the space the constraints hold, with a Gaussian process for each bound."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import log_ndtr

from trainables.common.data import Array
from trainables.common.objective import Bound
from tuner.results.record import StudyRecord
from tuner.results.trial_record import TrialRecord
from tuner.search.model.estimates import Posterior, ScoreModel
from tuner.space.space import Point

# The best scores usually lie beyond a bound, and their gain outweighs the plain chance, so that the
# search never comes back. Below this chance, the factor therefore falls much faster.
LIKELY, STEEPNESS = 0.7, 10.0


class MarginModel(ScoreModel):
    """Models how far within a bound a configuration ends, as `ScoreModel` does its score."""

    def __init__(self, record: StudyRecord, bound: Bound) -> None:
        super().__init__(record)
        self._bound = bound

    def _key_at(self, trial: TrialRecord, steps: int) -> float:
        return self._bound.margin(trial.constrained.get(steps, {}))

    def _last_key(self, trial: TrialRecord) -> float:
        return self._bound.margin(trial.metrics)


class FeasibilityModel:
    def __init__(self, record: StudyRecord) -> None:
        self._models = [MarginModel(record, bound) for bound in record.objective.bounds]

    def log_weight(self) -> Callable[[Sequence[Point]], Array]:
        """The logarithm of a factor for each candidate's gain: its chance to keep every bound.

        A bound that no trial has broken, or of which too little is known, is taken to hold.
        """
        posteriors = (model.posterior() for model in self._models)
        binding = [one for one in posteriors if one and one.keys[0] < 0]

        def predict(points: Sequence[Point]) -> Array:
            chances = np.reshape([_log_chance(one, points) for one in binding], (-1, len(points)))
            weights = chances + STEEPNESS * np.minimum(chances - np.log(LIKELY), 0)
            return np.asarray(weights.sum(0))

        return predict


def _log_chance(posterior: Posterior, points: Sequence[Point]) -> Array:
    """While no trial has kept the bound, this is the chance of coming closer than any has."""
    broken = int(np.searchsorted(posterior.keys, 0))
    threshold = posterior.standardised[broken - 1 : broken + 1].mean()
    untried = np.full(len(points), -1)
    mean, deviation = posterior.process.predict(posterior.features(points), untried)
    return np.asarray(log_ndtr((mean - threshold) / deviation))
