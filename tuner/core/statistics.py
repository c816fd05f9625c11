"""Means and confidence intervals from a few seeds.

Student's interval reflects only the seeds that were drawn. In RL a configuration often reaches a
ceiling on most seeds and collapses on a few, or the reverse, and a small sample misses those few.
So each end of an interval is widened to allow for seeds that were not drawn.
"""

import math
from collections.abc import Sequence
from statistics import fmean, variance
from typing import Any

CONFIDENCE = 0.95
MAX_UNSEEN_SHARE = 0.25
BETTER, SAME, NO_BETTER = "better", "indistinguishable", "no better"

Range = tuple[float, float]
"""How low and how high a seed that was not drawn might score."""


def t_quantile(share: float, freedom: float) -> float:
    from scipy.special import stdtrit  # slow to import, and reading one study never needs it

    return float(stdtrit(freedom, share))


def unseen_share(count: int) -> float:
    """The largest share of seeds that a sample of `count` misses 5% of the time, up to a cap."""
    return min(MAX_UNSEEN_SHARE, 1 - math.pow(1 - CONFIDENCE, 1 / count))


def summary(values: Sequence[float], seen: Range) -> dict[str, Any] | None:
    """The mean, its confidence interval, and the interquartile mean."""
    if not values:
        return None
    count, mean, cut, interval = len(values), fmean(values), len(values) // 4, None
    if count > 1:
        interval = _around(mean, variance(values) / count, count - 1, *_unseen(values, seen))
    return {"mean": mean, "iqm": fmean(sorted(values)[cut : count - cut]), "interval": interval}


def difference(first: Sequence[float], second: Sequence[float], seen: Range) -> dict[str, Any]:
    """The difference of two samples' means, with Welch's interval. Each needs two scores."""
    gap, squares = fmean(first) - fmean(second), variance(first) / len(first)
    total = squares + variance(second) / len(second)
    share = squares / total if total else 1.0
    freedom = 1 / (share**2 / (len(first) - 1) + (1 - share) ** 2 / (len(second) - 1))
    (first_down, first_up), (second_down, second_up) = _unseen(first, seen), _unseen(second, seen)
    down, up = math.hypot(first_down, second_up), math.hypot(first_up, second_down)
    return {"mean": gap, "interval": _around(gap, total, freedom, down, up)}


def paired_difference(
    first: Sequence[float], second: Sequence[float], comparisons: int = 1
) -> dict[str, Any]:
    """The mean difference on shared seeds, with no interval if it was 0 on each of them.

    The intervals of all `comparisons` hold together (Bonferroni). Each allows for seeds that were
    not drawn, on which there may be no difference.
    """
    gaps = [one - other for one, other in zip(first, second, strict=True)]
    count, gap, confidence = len(gaps), fmean(gaps), 1 - (1 - CONFIDENCE) / comparisons
    interval = _around(gap, variance(gaps) / count, count - 1, *_unseen(gaps, (0, 0)), confidence)
    return {"mean": gap, "interval": interval}


def clear_gap(samples: Sequence[Sequence[float]]) -> float:
    """The least significant difference between the means of these equally long samples."""
    count = len(samples[0])
    if count < 2:
        return math.inf
    spread = math.sqrt(2 / count * fmean(variance(sample) for sample in samples))
    return t_quantile(CONFIDENCE, len(samples) * (count - 1)) * spread


def _unseen(values: Sequence[float], seen: Range) -> tuple[float, float]:
    """How far seeds that were not drawn could move the mean down, and how far up."""
    share, mean = unseen_share(len(values)), fmean(values)
    low, high = min(seen[0], *values), max(seen[1], *values)
    return (share * (mean - low), share * (high - mean)) if low < high else (0.0, 0.0)


def _around(
    centre: float,
    squared_error: float,
    freedom: float,
    down: float,
    up: float,
    confidence: float = CONFIDENCE,
) -> list[float] | None:
    """The interval, or None if it has no width, which would claim certainty."""
    reach = t_quantile((1 + confidence) / 2, freedom) * math.sqrt(squared_error)
    low, high = centre - math.hypot(reach, down), centre + math.hypot(reach, up)
    return [low, high] if low < high else None
