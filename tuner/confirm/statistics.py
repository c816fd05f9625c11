"""Figures from a few seeds. All intervals are Student's: a bootstrap is far too narrow there."""

import math
from collections.abc import Sequence
from statistics import fmean, variance
from typing import Any

CONFIDENCE = 0.95


def t_quantile(share: float, freedom: float) -> float:
    from scipy.special import stdtrit  # slow to import, and reading a study never needs it

    return float(stdtrit(freedom, share))


def summary(values: Sequence[float]) -> dict[str, Any] | None:
    """The mean, the mean of the middle half, and an interval for the mean."""
    if not values:
        return None
    count, mean, cut = len(values), fmean(values), len(values) // 4
    interval = _around(mean, variance(values) / count, count - 1) if count > 1 else None
    return {"mean": mean, "iqm": fmean(sorted(values)[cut : count - cut]), "interval": interval}


def difference(first: Sequence[float], second: Sequence[float]) -> dict[str, Any]:
    """Of the means, with Welch's interval. A lone `second` is taken to vary as `first` does."""
    gap, squares = fmean(first) - fmean(second), variance(first) / len(first)
    if len(second) == 1:
        return {"mean": gap, "interval": _around(gap, squares + variance(first), len(first) - 1)}
    others = variance(second) / len(second)
    total = squares + others
    share = squares / total if total else 1.0
    freedom = 1 / (share**2 / (len(first) - 1) + (1 - share) ** 2 / (len(second) - 1))
    return {"mean": gap, "interval": _around(gap, total, freedom)}


def clear_gap(samples: Sequence[Sequence[float]]) -> float:
    """How far apart the means of such equally long samples must be to tell them apart."""
    count = len(samples[0])
    if count < 2:
        return math.inf
    spread = math.sqrt(2 / count * fmean(variance(sample) for sample in samples))
    return t_quantile(CONFIDENCE, len(samples) * (count - 1)) * spread


def _around(centre: float, squared_error: float, freedom: float) -> list[float]:
    reach = t_quantile((1 + CONFIDENCE) / 2, freedom) * math.sqrt(squared_error)
    return [centre - reach, centre + reach]
