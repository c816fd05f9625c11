"""A Gaussian process over configurations and the share of a run's steps.

A score is the sum of a level for its step count, each key's own effect, a smooth effect of all keys
together, a part that is the configuration's alone, and the seed's noise. All but the level grow
during a run, and an early value says less about the end the earlier it is.
"""

from typing import NamedTuple

import numpy as np

from trainables.common.data import Array

# The prior of the parameters, for scores of unit variance. All but `growth` are logarithms.
# Each key's relevance follows these six.
SHARED, NOISE, OWN, DRIFT, GROWTH, NOISE_DRIFT = range(6)
PRIOR_MEANS, PRIOR_SDS = [-0.7, -1.6, -2.8, -1.1, 0.4, 0.0], [0.7, 0.7, 1.0, 0.7, 0.4, 0.5]
RELEVANCE_SD = 1.2
KEY_EFFECT = 0.06  # the variance of a key's own effect, at the usual relevance
HARMONICS = np.array([0.85, 0.85, 0.6, 0.4])  # the weights of the cosines that such an effect sums
SWITCH_EFFECT, SWITCH_DISTANCE = 0.7, 0.25
LEVEL_DRIFT, JITTER = 0.3, 2e-3
FIT_STEPS = 6  # a rough fit predicts as well as a converged one


class Data(NamedTuple):
    """Each array but `binary` has a row for each observation."""

    features: Array
    binary: Array
    trials: Array
    shares: Array
    """Of a full run's steps."""
    scores: Array
    """Standardised."""


class _Covariance(NamedTuple):
    """The terms between two sets of observations, which `total` sums."""

    shared: Array
    by_keys: Array
    own: Array
    level: Array
    slope: Array
    """The derivative of `shared` by the squared distance."""
    over_time: Array
    gaps: Array

    @property
    def total(self) -> Array:
        total: Array = self.shared + self.by_keys + self.own + self.level
        return total


def fit(data: Data) -> Array:
    """The most probable parameters, by Rprop from the prior's mean."""
    keys = len(data.binary)
    means, sds = np.r_[PRIOR_MEANS, [0] * keys], np.r_[PRIOR_SDS, [RELEVANCE_SD] * keys]
    parameters, step, previous = means, 0.32 * sds, np.zeros_like(means)
    for _ in range(FIT_STEPS):
        gradient = GaussianProcess(data, parameters).gradient() + (parameters - means) / sds**2
        step = step * np.where(gradient * previous < 0, 0.5, 1.1)
        parameters, previous = parameters - step * np.tanh(3 * gradient * sds), gradient
    return np.asarray(parameters)


class GaussianProcess:
    def __init__(self, data: Data, parameters: Array) -> None:
        self._data, self._growth, self._value = data, parameters[GROWTH], np.exp(parameters)
        relevance = self._value[len(PRIOR_MEANS) :]
        self._stretch = np.sqrt(relevance) * np.where(data.binary, SWITCH_DISTANCE, 1)
        self._amplitude = np.sqrt(KEY_EFFECT * relevance)
        self._times, self._waves = np.log(data.shares), self._waves_of(data.features)
        self._terms = terms = self._with_data(data.features, data.trials, self._times)
        scale = data.shares**self._growth
        lasting = np.exp(-self._value[NOISE_DRIFT] * terms.gaps) * np.outer(scale, scale)
        self._noise = self._value[NOISE] * (data.trials[:, None] == data.trials) * lasting
        self.covariance: Array = terms.total + self._noise + JITTER * np.eye(len(scale))

    @property
    def trials(self) -> Array:
        return self._data.trials

    def mean(self, features: Array, trials: Array) -> Array:
        """The first half of `predict`, which is much the faster."""
        cross = self._with_data(features, trials, np.zeros(len(trials))).total
        return np.asarray(cross @ np.linalg.solve(self.covariance, self._data.scores))

    def predict(self, features: Array, trials: Array) -> tuple[Array, Array]:
        """The mean and deviation of the final score over seeds. An untried row has trial -1."""
        cross = self._with_data(features, trials, np.zeros(len(trials))).total
        solved = np.linalg.solve(self.covariance, cross.T)
        prior = self._value[SHARED] + self._value[OWN] + 1 + (self._waves_of(features) ** 2).sum(1)
        variance = np.maximum(prior - (cross.T * solved).sum(0), JITTER)
        return self._data.scores @ solved, np.sqrt(variance)

    def gradient(self) -> Array:
        """Of the scores' negative log likelihood, by each parameter."""
        terms, features, inverse = self._terms, self._data.features, np.linalg.inv(self.covariance)
        fitted = inverse @ self._data.scores
        weights = (inverse - np.outer(fitted, fitted)) / 2
        signal = weights * (terms.shared + terms.by_keys + terms.own)
        noise, slope = weights * self._noise, weights * terms.slope
        by_distance = 2 * (slope.sum(1) @ features**2 - (slope @ features * features).sum(0))
        by_effect = ((weights * terms.over_time) @ self._waves * self._waves).sum(0)
        by_relevance = by_distance * self._stretch / 2 + by_effect.reshape(-1, len(HARMONICS)).sum(
            1
        )
        others = [
            (weights * terms.shared).sum(),
            noise.sum(),
            (weights * terms.own).sum(),
            -self._value[DRIFT] * (signal * terms.gaps).sum(),
            2 * (signal + noise).sum(1) @ self._times,
            -self._value[NOISE_DRIFT] * (noise * terms.gaps).sum(),
        ]
        return np.concatenate([others, by_relevance])

    def _with_data(self, features: Array, trials: Array, times: Array) -> _Covariance:
        """The shared effect is Matérn 5/2. `times` are the logarithms of shares."""
        data = self._data
        ours, theirs = (rows * np.sqrt(self._stretch) for rows in (features, data.features))
        squares = (ours**2).sum(1)[:, None] + (theirs**2).sum(1) - 2 * ours @ theirs.T
        distance, gaps = np.sqrt(5 * np.maximum(squares, 0)), abs(times[:, None] - self._times)
        sizes = self._growth * (times[:, None] + self._times)
        over_time = np.exp(sizes - self._value[DRIFT] * gaps)
        decay = self._value[SHARED] * np.exp(-distance) * over_time
        return _Covariance(
            shared=(1 + distance + distance**2 / 3) * decay,
            by_keys=self._waves_of(features) @ self._waves.T * over_time,
            own=self._value[OWN] * (trials[:, None] == data.trials) * over_time,
            level=np.exp(-LEVEL_DRIFT * gaps),
            slope=-5 / 6 * (1 + distance) * decay,
            over_time=over_time,
            gaps=gaps,
        )

    def _waves_of(self, features: Array) -> Array:
        """The cosines of each column, whose inner products are the keys' own effects."""
        orders = np.arange(1, len(HARMONICS) + 1)
        weights = np.where(self._data.binary[:, None], SWITCH_EFFECT * (orders == 1), HARMONICS)
        waves = np.cos(np.pi * features[:, :, None] * orders) * weights * self._amplitude[:, None]
        return np.asarray(waves.reshape(len(features), -1))
