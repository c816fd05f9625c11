"""The state of one confirmation, built from its journal events."""

from dataclasses import dataclass, field
from typing import Any

from tuner.results.events import Estimate
from tuner.results.trial_record import TrialRecord


def has_score(evidence: dict[str, Any]) -> bool:
    return len(evidence["scores"]) > 1


@dataclass
class ConfirmationPlan:
    candidates: list[int]
    baseline: int | None
    choosing: list[int]
    """The seeds that choose the winner."""
    publishing: list[int]
    """The seeds that give the reported score."""
    places: list[int] = field(default_factory=list)
    estimates: list[Estimate] = field(default_factory=list)
    runs: list[TrialRecord] = field(default_factory=list)
    concluded: bool = False
    evidence: dict[str, Any] | None = None
    began: float = 0.0
    """On the clock of `StudyRecord.seconds`."""

    @property
    def winner(self) -> int | None:
        """None until the race is decided, and if it ended with no score."""
        if self.concluded and self.evidence:
            return self.evidence["trial"] if has_score(self.evidence) else None
        return next((run.of for run in self.runs if run.origin == "publishing"), None)

    def came_before(self, trial: TrialRecord) -> bool:
        """Whether it was planned without the trial's result."""
        return (trial.ended_at or 0.0) > self.began

    def finished(self, purpose: str) -> list[TrialRecord]:
        return [run for run in self.runs if run.origin == purpose and run.has_outcome]
