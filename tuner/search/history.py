"""Prepares the trials so far for a searcher: ranks them, and subsamples a long history."""

from collections.abc import Sequence

import numpy as np
import scipy  # which imports its slow `stats` on first use

from trainables.common.objective import Objective
from tuner.results.ranking import by_progress
from tuner.results.trial_record import TrialRecord
from tuner.search.base import Tried
from tuner.space.space import Point

MAX_HISTORY = 200  # the time of one suggestion grows with the history


def ranked(
    trials: Sequence[TrialRecord],
    objective: Objective,
    rungs: Sequence[int],
    warm_start: Sequence[tuple[Point, float]] = (),
) -> list[Tried]:
    """Ranks trials by the rungs that they passed, and then by score.

    A trial that has just started ranks low, which steers suggestions away from it. Scores of
    different studies are not comparable, so `warm_start`'s points are merged in by their quantiles.
    """

    def sort_key(trial: TrialRecord) -> tuple[float, float]:
        passed = sum(rung <= trial.steps for rung in rungs) - (trial.state in ("pruned", "paused"))
        return by_progress(trial, objective, max(0, passed))

    trials = [trial for trial in trials if not trial.set_aside]  # an outage may have hit these
    best_first = sorted(trials, key=sort_key, reverse=True)
    quantiles = {trial.id: (place + 0.5) / len(trials) for place, trial in enumerate(best_first)}
    points = [*warm_start, *((trial.point, quantiles[trial.id]) for trial in trials if trial.point)]
    ranks = scipy.stats.rankdata([quantile for _, quantile in points], "ordinal")
    return [Tried(point, int(rank) - 1) for (point, _), rank in zip(points, ranks, strict=True)]


def subsample(tried: Sequence[Tried], keep: int, generator: np.random.Generator) -> list[Tried]:
    """The best `keep` and a random sample of the rest, oldest first, because TPE weighs by age."""
    if len(tried) <= MAX_HISTORY:
        return list(tried)
    by_rank = np.argsort([trial.rank for trial in tried])
    sample = generator.choice(by_rank[keep:], MAX_HISTORY - keep, replace=False)
    return [tried[index] for index in sorted([*by_rank[:keep], *sample])]
