"""Detects a lost report from the spacing of a trial's other reports."""

from collections.abc import Iterable
from typing import Any

from trainables.common.objective import Objective
from tuner.results.trial_record import EVALUATION_OBJECTIVES, TrialRecord

# Copied from `trainables.config`, which imports PyTorch.
REPORTS, MAX_STEPS_BETWEEN_REPORTS = 20, 5_000


def report_every(config: dict[str, Any]) -> int:
    even: int = -(-config["steps"] // REPORTS)
    if config["objective"] in EVALUATION_OBJECTIVES:
        return int(config.get("eval", {}).get("every") or even)
    return min(even, MAX_STEPS_BETWEEN_REPORTS)


def was_due(trial: TrialRecord, steps: int) -> bool:
    """Whether a report was due after the trial's last one, and before its next at `steps`."""
    every = report_every(trial.config)
    last_due = (steps - 1 if steps == trial.config["steps"] else steps - every) // every
    return last_due > trial.steps // every


def is_skipped(trial: TrialRecord, steps: int, alike: Iterable[tuple[int, int]]) -> bool:
    """Whether a report is missing though no line shows damage: one was due, and others are on time.

    `alike` has the steps of consecutive reports, from trials with the same environments.
    """
    every = report_every(trial.config)
    if not was_due(trial, steps) or steps - trial.steps <= 1.25 * every:
        return False
    intervals = (later - earlier for earlier, later in alike if later < trial.config["steps"])
    is_own = ":" in str(trial.config.get("algorithm"))  # a user's trainer may overshoot at will
    return not is_own and any(0.75 * every <= one <= 1.25 * every for one in intervals)


def has_final_report(trial: TrialRecord, objective: Objective) -> bool:
    target = trial.config.get("target_score")
    at_target = target is not None and objective.key(trial.score) >= objective.key(target)
    evaluated = trial.metrics.get("eval_return") is not None
    return trial.steps >= trial.config["steps"] or (at_target and evaluated)
