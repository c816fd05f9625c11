"""Groups trials' scores by step count, because only scores after equal steps are comparable."""

from dataclasses import dataclass

from tuner.results.record import StudyRecord
from tuner.results.trial_record import TrialRecord

MAX_RUNGS = 3


@dataclass(frozen=True)
class Stage:
    steps: int
    scores: dict[int, float]
    """By trial."""
    diverged: list[int]
    """The trials that passed the previous rung and diverged before this stage."""
    survivors: bool
    """Whether an earlier rung has pruned some trials."""


def stages_of(record: StudyRecord, rungs: list[int]) -> list[Stage]:
    """Up to `MAX_RUNGS` rungs and the final step, without those where no trial has a score."""
    end, stages = record.study["steps"], []
    shown = rungs if len(rungs) <= MAX_RUNGS else [rungs[0], rungs[len(rungs) // 2], rungs[-1]]
    for steps in (*shown, end):
        before = max((rung for rung in rungs if rung < steps), default=-1)
        scores = {
            trial.id: score
            for trial in record.trials
            if (score := trial.outcome if steps == end else _score_at(trial, steps)) is not None
        }
        diverged = [
            trial.id
            for trial in record.trials
            if trial.state == "diverged" and trial.id not in scores and before <= trial.steps
        ]
        if scores:
            stages.append(Stage(steps, scores, diverged, before > 0))
    return stages


def _score_at(trial: TrialRecord, steps: int) -> float | None:
    """A trial that completed earlier has reached its target score, and keeps that score."""
    return next((score for at, score in trial.curve if at >= steps), trial.outcome)
