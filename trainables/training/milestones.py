"""The weights that a trial is asked to save on its way."""

from trainables.config import TrainingConfig
from trainables.training.base import Report


class Milestones:
    def __init__(self, config: TrainingConfig) -> None:
        wanted = config.save_weights
        self._every, self._marks = (wanted.every, set(wanted.marks)) if wanted else (None, set())

    def passed(self, report: Report, steps_before: int) -> list[str]:
        """Their names. After a resume a mark may come again, and then the first file stands."""
        score = report.metrics["score"] if report.settled else None
        marks = sorted(mark for mark in self._marks if score is not None and score >= mark)
        self._marks -= set(marks)
        due = self._every and report.steps // self._every > steps_before // self._every
        return [f"score-{mark:.12g}" for mark in marks] + [f"step-{report.steps}"] * bool(due)
