"""The sort keys that order trials. In each, higher is better."""

import math
from typing import Any

from trainables.common.objective import Objective
from tuner.results.trial_record import TrialRecord

TIE_BREAKERS = ("eval_return", "last_100_average_returns")


def by_result(trial: TrialRecord, objective: Objective, smoothed: bool) -> tuple[Any, ...]:
    """Picks winners: completed trials first, then by score, steps and other returns."""
    completed = trial.state == "completed"
    score = trial.smoothed_score if smoothed else None
    sooner_is_better = completed and "target_score" in trial.config
    ties = [trial.metrics.get(name) for name in TIE_BREAKERS]
    return (
        completed,
        objective.key(trial.score if score is None else score),
        -trial.steps if sooner_is_better else trial.steps,
        [-math.inf if value is None else value for value in ties],
    )


def by_progress(
    trial: TrialRecord, objective: Objective, progress: int | None = None
) -> tuple[float, float]:
    """Orders trials of any state: by `progress`, which defaults to steps, and then by score.

    Progress comes first, because scores after different numbers of steps cannot be compared.
    """
    if (score := trial.smoothed_score) is None or trial.has_failed:
        return -1, 0.0
    if trial.state == "completed":
        return math.inf, objective.key(score)
    return trial.steps if progress is None else progress, objective.key(score)
