"""How a command that runs trials ended."""

from dataclasses import dataclass

from tuner.core.errors import TunerError
from tuner.engine.ending import Halt
from tuner.engine.stop_requests import Stopped
from tuner.results.record import StudyRecord


@dataclass(frozen=True)
class Outcome:
    record: StudyRecord
    request: Stopped | None = None
    halt: Halt | None = None

    @property
    def stopped(self) -> Stopped | None:
        """The user's request, if it came in time to stop the study."""
        return self.request if self.record.state == "interrupted" else None

    def raise_if_failed(self) -> None:
        record = self.record
        reason, again = str(record.reason).rstrip("."), record.resume_command()
        traceback = self.halt.traceback if self.halt else None
        if record.state == "interrupted" and self.halt and not self.request:
            text = f"The study is stopped, and nothing is lost. Once that is fixed: {again}"
            text = text if record.is_search else f"{reason}\n{text}"
        elif record.state != "failed":
            return
        elif record.is_search:
            text = f"No trial can win: {reason}."
        elif (trial := record.trials[0]).state == "completed":
            text = f"Training ended with no {record.objective.metric}: {reason}."
        else:
            text, traceback = f"Training {trial.state}: {trial.reason}", trial.traceback
            if trial.checkpoints:
                text += f"\nTo continue from step {trial.saved_steps:,}: {again}"
        raise TunerError(f"{traceback.rstrip()}\n{text}" if traceback else text)
