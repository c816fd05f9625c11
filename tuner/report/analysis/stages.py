"""Groups trials' scores by step count, because only scores after equal steps are comparable."""

from dataclasses import dataclass

from tuner.results.record import StudyRecord
from tuner.results.trial_record import TrialRecord

MAX_RUNGS = 3


@dataclass(frozen=True)
class Stage:
    steps: int
    scores: dict[int, float]
    """By trial, worst first."""
    sort_keys: dict[int, float]
    """Also for the trials that diverged since the previous rung, which rank last."""
    survivors: bool
    """Whether an earlier rung has pruned some trials."""


def rungs_of(record: StudyRecord) -> list[int]:
    """Only those that stopped a trial, because placing the rest needs the training code."""
    return sorted({trial.rung for trial in record.trials if trial.rung})


def stages_of(record: StudyRecord) -> list[Stage]:
    """Up to `MAX_RUNGS` rungs and the final step, without those where no trial has a score."""
    rungs, end, key, stages = rungs_of(record), record.study["steps"], record.objective.key, []
    shown = rungs if len(rungs) <= MAX_RUNGS else [rungs[0], rungs[len(rungs) // 2], rungs[-1]]
    for steps in (*shown, end):
        before = max((rung for rung in rungs if rung < steps), default=-1)
        scores = {
            trial.id: score
            for trial in record.trials
            if (score := trial.outcome if steps == end else _score_at(trial, steps)) is not None
        }
        scores = dict(sorted(scores.items(), key=lambda item: key(item[1])))
        diverged = (t.id for t in record.trials if t.state == "diverged" and before <= t.steps)
        sort_keys = {trial: key(scores.get(trial)) for trial in (*scores, *diverged)}
        if scores:
            stages.append(Stage(steps, scores, sort_keys, before > 0))
    return stages


def _score_at(trial: TrialRecord, steps: int) -> float | None:
    """A trial that completed earlier has reached its target score, and keeps that score."""
    return next((score for at, score in trial.curve if at >= steps), trial.outcome)
