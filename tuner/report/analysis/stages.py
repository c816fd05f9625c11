"""Trials' scores after equal steps, which are the only ones that can be compared."""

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
    """The trials that passed the rung before, and diverged on their way here."""
    survivors: bool
    """An earlier rung has thinned them out."""


def stages_of(record: StudyRecord, rungs: list[int]) -> list[Stage]:
    """A few of the rungs and the end, as far as any trial has a score there."""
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
    """One that completed sooner has met its target, and keeps that score."""
    return next((score for at, score in trial.curve if at >= steps), trial.outcome)
