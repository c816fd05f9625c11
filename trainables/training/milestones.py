"""Decides when `save_weights` saves weights during training."""

from trainables.config import TrainingConfig
from trainables.training.base import TrainingReport


class Milestones:
    def __init__(self, config: TrainingConfig) -> None:
        settings = config.save_weights
        self._every = settings.every if settings else None
        self._key = config.scoring.key
        self._marks = set(settings.marks if settings else ())

    def passed(self, report: TrainingReport, steps_before: int) -> list[str]:
        """The names of the milestones just reached. One may repeat after a resume."""
        score = report.metrics["score"] if report.settled else None
        marks = sorted(mark for mark in self._marks if self._key(score) >= self._key(mark))
        self._marks -= set(marks)
        due = self._every and report.steps // self._every > steps_before // self._every
        return [f"score-{mark:.12g}" for mark in marks] + [f"step-{report.steps}"] * bool(due)
