"""Chooses among candidates one seed at a time, dropping those that are clearly behind."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from tuner.core.statistics import clear_gap

Scores = Sequence[float | None]
"""The `Objective.key` of each seed's score, or None for a run that failed or had no score."""


class Standing(NamedTuple):
    left: list[int]
    """The candidates that have not been dropped, best first."""
    decided: bool


def standing(scores: Mapping[int, Scores], seeds: int, searched: Mapping[int, float]) -> Standing:
    """`scores` has the candidates in the order that breaks ties.

    Only fresh seeds can drop a candidate. Among the rest, the `searched` score counts as one more
    seed, because one or two fresh seeds alone pick worse than the search did. A seed counts once
    every remaining candidate has finished it, so the order in which runs end does not matter.
    """
    left, count = list(scores), 0
    ranked = left
    while len(left) > 1 and count < seeds and all(len(scores[one]) > count for one in left):
        count += 1
        known = {one: [s for s in scores[one][:count] if s is not None] for one in left}
        most = max(map(len, known.values()))
        left = [one for one in left if len(known[one]) == most]  # a failure is a clear loss
        means = {one: fmean(known[one] or [0]) for one in left}
        lowest = max(means.values()) - clear_gap([known[one] for one in left])
        left = [one for one in left if means[one] >= lowest]
        ranked = sorted(left, key=lambda one: -(most * means[one] + searched.get(one, 0)))
    return Standing(ranked, len(left) == 1 or count == seeds)
