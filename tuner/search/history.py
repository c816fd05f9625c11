"""The trials so far as a searcher is told of them: ranked, and not too many."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tuner.results.trial_record import TrialRecord
from tuner.search.base import Tried
from tuner.space.space import Point

MAX_TOLD = 200  # a proposal's time grows with the trials that a searcher is told of


def ranked(
    trials: Sequence[TrialRecord], rungs: Sequence[int], earlier: Sequence[tuple[Point, float]]
) -> list[Tried]:
    """`earlier` has other studies' points, each with the share of its study that did better.

    Scores of different studies cannot be compared, so they are merged by that share.
    """
    trials = [trial for trial in trials if not trial.set_aside]  # the fault may not be theirs
    best_first = sorted(trials, key=lambda trial: _merit(trial, rungs), reverse=True)
    shares = {trial.id: (place + 0.5) / len(trials) for place, trial in enumerate(best_first)}
    placed = [*earlier, *((trial.point, shares[trial.id]) for trial in trials if trial.point)]
    ranks = np.argsort(np.argsort([share for _, share in placed], kind="stable")).tolist()
    return [Tried(point, rank) for (point, _), rank in zip(placed, ranks, strict=True)]


def _merit(trial: TrialRecord, rungs: Sequence[int]) -> tuple[Any, ...]:
    """By the rungs that a trial survived, then by score: scores at different steps differ.

    A trial that has only just begun ranks low, which steers proposals away from it.
    """
    if (level := trial.smoothed_score) is None or trial.state in ("failed", "diverged"):
        return -1, 0.0
    if trial.state == "completed":
        return math.inf, level
    reached = sum(rung <= trial.steps for rung in rungs)
    return max(0, reached - (trial.state in ("pruned", "paused"))), level


def abridged(tried: Sequence[Tried], leaders: int, generator: np.random.Generator) -> list[Tried]:
    """All of the leaders and a fair sample of the rest, in their order, which searchers weigh."""
    if len(tried) <= MAX_TOLD:
        return list(tried)
    by_rank = np.argsort([trial.rank for trial in tried])
    sample = generator.choice(by_rank[leaders:], MAX_TOLD - leaders, replace=False)
    return [tried[index] for index in sorted([*by_rank[:leaders], *sample])]
