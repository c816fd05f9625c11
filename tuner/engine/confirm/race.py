"""Chooses among candidates one seed at a time, dropping those that are behind."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean, variance
from typing import NamedTuple

from tuner.core.statistics import clear_gap
from tuner.results.events import Estimate

Scores = Sequence[float | None]
"""The `Objective.key` of each seed's score, or None for a run that failed or had no score."""

MAX_ESTIMATE_WEIGHT = 3.0  # in seeds


class Standing(NamedTuple):
    left: list[int]
    """The candidates that are still in the race, best first."""
    decided: bool
    rounds: int = 0
    """How many seeds all of them have finished."""
    beaten: tuple[int, ...] = ()
    """Those that failed or were clearly behind, and not merely left without a place."""


def standing(
    scores: Mapping[int, Scores],
    places: Sequence[int],
    searched: Mapping[int, float],
    estimates: Mapping[int, Estimate] | None = None,
    violation: Callable[[int, int], tuple[float, ...]] = lambda *_: (),
) -> Standing:
    """`scores` has the candidates in the order that breaks ties, and `places` is by round.

    Only fresh seeds can show that a candidate is clearly behind. The rest are ranked with the
    search's evidence too, because one or two fresh seeds alone pick worse than the search did.
    A seed counts once every remaining candidate has finished it, so the order in which runs end
    does not matter.

    `violation(candidate, seeds)` ranks by the constraints, lowest first, and comes before scores.
    """
    left, count, beaten = list(scores), 0, list[int]()
    while len(left) > 1 and count < len(places) and all(len(scores[one]) > count for one in left):
        count += 1
        order = [one for one in scores if one in left]
        known = {one: [s for s in scores[one][:count] if s is not None] for one in order}
        most = max(map(len, known.values()))
        known = {one: own for one, own in known.items() if len(own) == most}  # a failure is a loss
        means = {one: fmean(own or [0]) for one, own in known.items()}
        tiers = {one: violation(one, count) for one in known}
        leaders = (one for one in known if tiers[one] == min(tiers.values()))
        lowest = max(means[one] for one in leaders) - clear_gap(list(known.values()))
        pooled = _pooled(known, searched, estimates or {})
        left = [one for one in known if means[one] >= lowest]
        left.sort(key=lambda one: (tiers[one], -pooled[one]))
        beaten += [one for one in order if one not in left]
        left = left[: places[count]] if count < len(places) else left
    return Standing(left, len(left) == 1 or count == len(places), count, tuple(beaten))


def _pooled(
    fresh: Mapping[int, list[float]],
    searched: Mapping[int, float],
    estimates: Mapping[int, Estimate],
) -> dict[int, float]:
    """Weighs each candidate's fresh seeds against the model's estimate, by the noise between seeds.

    Without an estimate, the search's score counts as one more seed.
    """
    samples = {one: [*own, searched.get(one, 0)] for one, own in fresh.items()}
    if not (estimates and all(fresh.values())):
        return {one: fmean(sample) for one, sample in samples.items()}
    noise, pooled = fmean(map(variance, samples.values())), {}
    for one, own in fresh.items():
        mean, squared = estimates[one].mean, estimates[one].deviation ** 2
        weight = noise / max(squared, noise / MAX_ESTIMATE_WEIGHT) if noise else 0
        pooled[one] = (sum(own) + weight * mean) / (len(own) + weight)
    return pooled
