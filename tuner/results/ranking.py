"""The sort keys that order trials. In each, higher is better."""

import math
from typing import Any

from trainables.common.objective import RETURNS, Objective
from tuner.results.trial_record import TrialRecord

TIE_BREAKERS = ("eval_return", "last_100_average_returns")
HIGHER_IS_BETTER = Objective("eval_return")


def by_result(trial: TrialRecord, objective: Objective, smoothed: bool) -> tuple[Any, ...]:
    """Picks winners: completed trials first, then by constraints, score, steps and returns."""
    completed = trial.state == "completed"
    score = trial.smoothed_score if smoothed else None
    sooner_is_better = completed and "target_score" in trial.config
    return (
        completed,
        -trial.violation,
        objective.key(trial.score if score is None else score),
        -trial.steps if sooner_is_better else trial.steps,
        [direction_of(name, objective).key(trial.metrics.get(name)) for name in TIE_BREAKERS],
    )


def direction_of(metric: str, objective: Objective) -> Objective:
    """How to compare a return beside the objective: higher is better, unless one is minimised."""
    follows = metric in ("score", objective.metric) or objective.metric in RETURNS
    return objective if follows else HIGHER_IS_BETTER


def by_progress(
    trial: TrialRecord, objective: Objective, progress: int | None = None
) -> tuple[float, ...]:
    """Orders trials of any state: by `progress`, which defaults to steps, constraints and score.

    Progress comes first, because scores after different numbers of steps cannot be compared.
    """
    if (score := trial.smoothed_score) is None or trial.has_failed:
        return -1, 0.0, 0.0
    reached = trial.steps if progress is None else progress
    result = -trial.violation, objective.key(score)
    return math.inf if trial.state == "completed" else reached, *result
