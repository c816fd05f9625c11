"""How much of the trials' ranking each key explains, and how much chance alone would.

Ranks at one stage are regressed on all keys at once, each as a broken line or as categories. A
key's share is what the fit loses without it, less what as many columns of noise would have given
(semipartial omega squared). So a key gets no credit for one that the searcher moved along with it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import fdtri

from tuner.report.analysis.parameters import Parameter
from tuner.report.analysis.stages import Stage

FALSE_ALARMS = 0.05  # the chance that any idle key of a stage passes its mark
SPARE_TRIALS = 10  # beyond the fit's columns, to measure the noise with
TRIALS_FOR_A_PIECE, MIN_PIECES, MAX_PIECES = 10, 2, 6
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


def importance_at(stage: Stage, parameters: Sequence[Parameter]) -> Importance:
    trials = [*stage.scores, *stage.diverged]
    count = len(trials)

    def refused(reason: str) -> Importance:
        return Importance(stage.steps, count, stage.survivors, [], refusal=reason)

    pieces = count // (TRIALS_FOR_A_PIECE * max(len(parameters), 1))
    pieces = min(max(pieces, MIN_PIECES), MAX_PIECES)
    blocks = [_columns(parameter, trials, pieces) for parameter in parameters]
    width = sum(block.shape[1] for block in blocks)
    if count < (needed := width + max(width, SPARE_TRIALS)):
        return refused(f"Too few trials to tell: it takes at least {needed} with a score here.")
    ranks = _ranks([stage.scores.get(trial, -np.inf) for trial in trials])
    if np.ptp(ranks) == 0:
        return refused("All trials have the same score here.")
    total, _ = _misfit([], ranks)
    left, used = _misfit(blocks, ranks)
    noise, shares = left / (count - used), []
    for parameter, block in zip(parameters, blocks, strict=True):
        without, fewer = _misfit([other for other in blocks if other is not block], ranks)
        if freedom := used - fewer:
            critical = fdtri(freedom, count - used, 1 - FALSE_ALARMS / len(parameters))
            share = max(0.0, (without - left - freedom * noise) / total)
            chance = float(critical - 1) * freedom * noise / total
            shares.append(Share(parameter.name, round(share, 6), round(chance, 6)))
    if not shares:
        return refused("No key varies on its own among these trials.")
    shares.sort(key=lambda one: -one.share)
    explained = max(0.0, 1 - noise * (count - 1) / total)
    return Importance(stage.steps, count, stage.survivors, shares, explained)


def _columns(parameter: Parameter, trials: list[int], pieces: int) -> Array:
    """Centred where the key is in use and 0 elsewhere, so its choice keeps the credit for that."""
    used = np.array([trial in parameter.values for trial in trials])
    values = [parameter.values[trial] for trial in trials if trial in parameter.values]
    levels = sorted(set(values))
    if len(levels) < 2:
        return np.zeros((len(trials), 0))
    if parameter.scale == "categories" or len(levels) <= pieces + 1:
        own = np.array([[value == level for level in levels[1:]] for value in values], float)
    else:  # over ranks, so that neither the scale nor a far-off baseline matters
        own = np.maximum(_ranks(values)[:, None] - np.arange(pieces) / pieces, 0)
    columns = np.zeros((len(trials), own.shape[1]))
    columns[used] = own - own.mean(0)
    return columns


def _ranks(values: Sequence[float]) -> Array:
    """Between 0 and 1. Equal values share theirs."""
    _, places, counts = np.unique(np.array(values, float), return_inverse=True, return_counts=True)
    ranks: Array = (np.cumsum(counts) - counts / 2)[places] / len(values)
    return ranks


def _misfit(blocks: Sequence[Array], target: Array) -> tuple[float, int]:
    """The squared error of the least-squares fit, and the number of independent columns."""
    design = np.column_stack([np.ones(len(target)), *blocks])
    weights, _, rank, _ = np.linalg.lstsq(design, target, rcond=1e-9)
    return float(np.sum((target - design @ weights) ** 2)), int(rank)
