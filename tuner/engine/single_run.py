"""The controller of `tuner train`: a study of one run."""

from trainables.common.messages import Blocked
from tuner.core import words
from tuner.engine import ending
from tuner.engine.controller import StudyController
from tuner.engine.failures import Failure
from tuner.results.trial_record import UNFINISHED, TrialRecord


class SingleRunController(StudyController):
    """Its user is waiting, and no other trial depends on it, so it retries nothing."""

    def finish(self) -> None:
        (trial,) = self.record.trials
        if trial.state in UNFINISHED:
            self.stop("interrupted", self.halt.reason if self.halt else str(self._stops.request))
        elif trial.state == "completed" and trial.score is None:
            self.stop("failed", ending.why_no_winner(self.record, out_of_time=False))
        else:
            reason = None if trial.state == "completed" else trial.reason
            self.stop("failed" if trial.has_failed else "finished", reason)

    @property
    def wants_more(self) -> bool:
        return not (self._over or self._stopping)

    @property
    def _overdue(self) -> bool:
        """Never, as the run ends by itself at its first report after the time limit."""
        return False

    def _on_failed(self, failure: Failure) -> None:
        self._recorder.end(failure.trial, "failed", failure.reason, traceback=failure.traceback)
        self._release(failure.trial)

    def _on_blocked(self, trial: TrialRecord, blocked: Blocked) -> None:
        self._release(trial)
        clean = words.command("clean", self.record.folder, "--checkpoints")
        self.interrupt(
            f"{blocked.reason.rstrip('.')}. Its checkpoints are kept. "
            f"To train from the start instead, first: {clean}"
        )
