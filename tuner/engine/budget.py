"""What a search may still spend: trials, steps and time, less what confirmation needs."""

import math
import time
from dataclasses import dataclass, field

from tuner.core.clock import Clock
from tuner.results.record import StudyRecord
from tuner.results.trial_record import ACTIVE_STATES

WIND_DOWN = 0.1  # of the time kept for confirmation, for the last trials to end before it


@dataclass
class Budget:
    record: StudyRecord
    clock: Clock
    trials: float = math.inf
    steps: float = math.inf
    """Summed over seeds and tasks."""
    reserved_seconds: float = 0.0
    _steps_before: int = field(init=False)

    def __post_init__(self) -> None:
        self._steps_before = self.record.budgeted_steps

    def seconds_left(self) -> float:
        return self.clock.left() - self.reserved_seconds * (1 + WIND_DOWN)

    def must_cut(self, seconds: float) -> bool:
        """Whether a trial that needs so much longer must make way for confirmation now."""
        is_up = self.reserved_seconds > 0 and self.seconds_left() <= 0
        return is_up and seconds > self.clock.left() - self.reserved_seconds

    def steps_left(self) -> float:
        return self.steps - self.record.budgeted_steps

    def has_steps_for(self, steps: int) -> bool:
        return has_steps_for(self.record, self.steps, steps)

    def share_of_time_left(self) -> float:
        """Of the search's own time in this command."""
        if self.clock.deadline is None:
            return 1.0
        left, spent = max(0.0, self.seconds_left()), time.time() - self.clock.started
        return left / (left + spent) if left else 0.0

    def steps_in_time(self) -> float:
        """The steps that the time left holds at the pace so far. Infinite without a pace."""
        taken, left = self.record.budgeted_steps - self._steps_before, self.share_of_time_left()
        return taken * left / (1 - left) if taken and left < 1 else math.inf


def has_steps_for(record: StudyRecord, budget: float, steps: int) -> bool:
    """Whether a run of these steps would end within one full run of the budget.

    It counts on every running or interrupted trial going to its end.
    """
    if budget == math.inf:
        return True
    full = record.study["steps"]
    begun = (trial for trial in record.trials if trial.state in ACTIVE_STATES or trial.interrupted)
    left = budget - record.budgeted_steps - sum((full - t.steps) * t.models for t in begun)
    return left > 0 and steps <= left + full
