"""Ranks the trials so far for a searcher."""

import math
from collections.abc import Sequence

import numpy as np

from trainables.common.objective import Objective
from tuner.results.ranking import by_progress
from tuner.results.trial_record import TrialRecord
from tuner.search.base import Tried
from tuner.search.model.estimates import Posterior, is_evidence
from tuner.space.space import Point

MAX_LATEST = 1000


def ranked(
    trials: Sequence[TrialRecord],
    objective: Objective,
    rungs: Sequence[int],
    warm_start: Sequence[tuple[Point, float]] = (),
    posterior: Posterior | None = None,
) -> list[Tried]:
    """Ranks trials by their estimates, or else by the rungs that they passed and then by score.

    Either way, the constraints come before the score. A trial that has just started ranks low,
    which steers suggestions away from it. Scores of different studies are not comparable, so
    `warm_start`'s points are merged in by their quantiles. Of a long history, only the latest
    trials count, and those that `posterior` was fitted to, which include the best.
    """

    def sort_key(trial: TrialRecord) -> tuple[float, ...]:
        if estimates:
            known = trial.id in estimates
            return (-trial.violation, estimates[trial.id]) if known else (-math.inf, -math.inf)
        passed = sum(rung <= trial.steps for rung in rungs) - (trial.state in ("pruned", "paused"))
        return by_progress(trial, objective, max(0, passed))

    if posterior:
        observed = posterior.observed
        trials = [*(t for t in trials[:-MAX_LATEST] if t.id in observed), *trials[-MAX_LATEST:]]
    trials = [trial for trial in trials if not trial.set_aside]  # an outage may have hit these
    ended = [trial for trial in trials if is_evidence(trial) and not trial.has_failed]
    estimates = posterior.means(ended) if posterior and ended else {}
    best_first = sorted(trials, key=sort_key, reverse=True)
    quantiles = {trial.id: (place + 0.5) / len(trials) for place, trial in enumerate(best_first)}
    points = [*warm_start, *((trial.point, quantiles[trial.id]) for trial in trials if trial.point)]
    ranks = np.argsort([quantile for _, quantile in points], kind="stable").argsort()
    return [Tried(point, int(rank)) for (point, _), rank in zip(points, ranks, strict=True)]
