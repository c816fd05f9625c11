"""The interquartile mean and the probability of improvement, with stratified bootstrap intervals.

Both follow Agarwal et al. (2021), "Deep Reinforcement Learning at the Edge of the Statistical
Precipice". Every task weighs the same, however many seeds it has.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import scipy  # which imports its slow `stats` on first use
from numpy.typing import NDArray

from tuner.core.statistics import CONFIDENCE
from tuner.report.figures.scores import SeedScore

RESAMPLES, RESAMPLES_AT_ONCE = 10_000, 1000
MAX_METHODS_IN_PAIRS = 4  # of more, only the best is compared with the others
Array = NDArray[np.float64]


class InterquartileMean(NamedTuple):
    method: str
    iqm: float
    low: float | None
    high: float | None
    tasks: int
    runs: int


class Improvement(NamedTuple):
    method: str
    over: str
    probability: float
    low: float | None
    high: float | None
    tasks: int


def interquartile_means(scores: Sequence[SeedScore]) -> Iterator[InterquartileMean]:
    """Of the scores themselves on one task, and of normalised scores on several."""
    several = len({one.task for one in scores}) > 1
    for method, tasks in _samples(scores, normalised=several).items():
        yield InterquartileMean(method, *_estimate(_iqm, tasks), len(tasks), sum(map(len, tasks)))


def improvements(scores: Sequence[SeedScore]) -> Iterator[Improvement]:
    """The method with the better interquartile mean comes first in each pair."""
    samples = _samples(scores, normalised=True)
    ranked = sorted(samples, key=lambda method: -float(_iqm(*samples[method])))
    for first, second in combinations(ranked, 2):
        if first == ranked[0] or len(ranked) <= MAX_METHODS_IN_PAIRS:
            found = _estimate(_probability, samples[first] + samples[second])
            yield Improvement(first, second, *found, len(samples[first]))


def _samples(scores: Sequence[SeedScore], normalised: bool) -> dict[str, list[Array]]:
    """For each method, an array for each task, in the same order."""
    found: dict[str, dict[str, list[float]]] = {}
    for one in scores:
        value = one.normalised if normalised else one.score
        found.setdefault(one.method, {}).setdefault(one.task, []).append(value)
    return {name: [np.array(own[task]) for task in sorted(own)] for name, own in found.items()}


def _iqm(*tasks: Array, axis: int = -1) -> Array:
    """With equally many seeds for each task, this is `scipy.stats.trim_mean` of them all."""
    values = np.concatenate(tasks, axis)
    sizes = [task.shape[axis] for task in tasks]
    weights = np.repeat([1 / (size * len(sizes)) for size in sizes], sizes)
    cut, order = sum(sizes) // 4 / sum(sizes), values.argsort(axis)
    kept = np.diff(weights[order].cumsum(axis).clip(cut, 1 - cut), axis=axis, prepend=cut)
    return np.asarray(np.average(np.take_along_axis(values, order, axis), axis, kept))


def _probability(*samples: Array, axis: int = -1) -> Array:
    """That a seed of the first half's method beats one of the other's. A tie counts as a half."""
    half = len(samples) // 2
    signs = (
        np.sign(first[..., :, None] - second[..., None, :]).mean((-2, -1))
        for first, second in zip(samples[:half], samples[half:], strict=True)
    )
    return np.asarray((1 + sum(signs) / half) / 2)


def _estimate(
    statistic: Callable[..., Array], samples: list[Array]
) -> tuple[float, float | None, float | None]:
    """Seeds are resampled within each task. An interval of no width would claim certainty."""
    value = float(statistic(*samples))
    low, high = scipy.stats.bootstrap(
        samples,
        statistic,
        n_resamples=RESAMPLES,
        batch=RESAMPLES_AT_ONCE,
        axis=-1,
        confidence_level=CONFIDENCE,
        method="percentile",
        random_state=0,
    ).confidence_interval
    has_width = not np.isclose(low, high, rtol=1e-9, atol=0)
    return (value, float(low), float(high)) if has_width else (value, None, None)
