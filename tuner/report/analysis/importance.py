"""Parameter importance: how much of the trials' ranking each key explains.

Ranks at one stage are regressed on all keys together, each as a piecewise linear or categorical
term. A key's share is what the fit loses without it, minus what as many columns of noise would
explain (semipartial omega squared). So a key gets no credit for another that correlates with it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy  # which imports its slow `stats` on first use
from numpy.typing import NDArray

from tuner.report.analysis.parameters import Parameter
from tuner.report.analysis.stages import Stage

SIGNIFICANCE = 0.05  # the chance that any key with no effect exceeds `Share.chance`
SPARE_TRIALS = 10  # needed beyond the fit's columns, to estimate the noise
TRIALS_PER_PIECE, MIN_PIECES, MAX_PIECES = 10, 2, 6
Array = NDArray[np.float64]


@dataclass(frozen=True)
class Share:
    name: str
    share: float
    chance: float
    """The most that a key with no effect is likely to get."""


@dataclass(frozen=True)
class Importance:
    steps: int
    trials: int
    survivors: bool
    shares: list[Share]
    """Largest first, without the keys that did not vary on their own."""
    explained: float | None = None
    refusal: str | None = None
    """Why there are no shares."""

    @property
    def is_significant(self) -> bool:
        return any(one.share > one.chance for one in self.shares)


def importance_at(stage: Stage, parameters: Sequence[Parameter]) -> Importance:
    trials, count = list(stage.sort_keys), len(stage.sort_keys)

    def without_shares(reason: str) -> Importance:
        return Importance(stage.steps, count, stage.survivors, [], refusal=reason)

    pieces = count // (TRIALS_PER_PIECE * max(len(parameters), 1))
    pieces = min(max(pieces, MIN_PIECES), MAX_PIECES)
    blocks = [_columns(parameter, trials, pieces) for parameter in parameters]
    width = sum(block.shape[1] for block in blocks)
    if count < (needed := width + max(width, SPARE_TRIALS)):
        return without_shares(f"Too few trials: at least {needed} need a score here.")
    ranks = _ranks(list(stage.sort_keys.values()))
    if np.ptp(ranks) == 0:
        return without_shares("All trials have the same score here.")
    total, _ = _fit([], ranks)
    left, used = _fit(blocks, ranks)
    noise, shares = left / (count - used), []
    for parameter, block in zip(parameters, blocks, strict=True):
        without, fewer = _fit([other for other in blocks if other is not block], ranks)
        if degrees := used - fewer:
            critical = scipy.stats.f.isf(SIGNIFICANCE / len(parameters), degrees, count - used)
            share = max(0.0, (without - left - degrees * noise) / total)
            chance = float(critical - 1) * degrees * noise / total
            shares.append(Share(parameter.name, round(share, 6), round(chance, 6)))
    if not shares:
        return without_shares("No key varies on its own among these trials.")
    shares.sort(key=lambda one: -one.share)
    explained = max(0.0, 1 - noise * (count - 1) / total)
    return Importance(stage.steps, count, stage.survivors, shares, explained)


def _columns(parameter: Parameter, trials: list[int], pieces: int) -> Array:
    """The key's regressors: centred where it is active and 0 elsewhere.

    That leaves the effect of activating a conditional key to the choice that encloses it.
    """
    used = np.array([trial in parameter.values for trial in trials])
    values = [parameter.values[trial] for trial in trials if trial in parameter.values]
    levels = sorted(set(values))
    if len(levels) < 2:
        return np.zeros((len(trials), 0))
    if parameter.scale == "categories" or len(levels) <= pieces + 1:
        terms = np.array([[value == level for level in levels[1:]] for value in values], float)
    else:  # over ranks, so that neither the scale nor an outlying baseline matters
        terms = np.maximum(_ranks(values)[:, None] - np.arange(pieces) / pieces, 0)
    columns = np.zeros((len(trials), terms.shape[1]))
    columns[used] = terms - terms.mean(0)
    return columns


def _ranks(values: Sequence[float]) -> Array:
    """Scaled to lie between 0 and 1. Ties get their average rank."""
    return np.asarray((scipy.stats.rankdata(values) - 0.5) / len(values))


def _fit(blocks: Sequence[Array], target: Array) -> tuple[float, int]:
    """The squared error of the least-squares fit, and the number of independent columns."""
    design = np.column_stack([np.ones(len(target)), *blocks])
    weights, _, rank, _ = np.linalg.lstsq(design, target, rcond=1e-9)
    return float(np.sum((target - design @ weights) ** 2)), int(rank)
