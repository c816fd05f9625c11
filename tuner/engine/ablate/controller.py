"""Trains an ablation's runs. The study's state, verdict, cost and export stay as they were."""

from collections.abc import Callable
from contextlib import closing

from trainables.common import seeding
from tuner.core.clock import Clock
from tuner.engine.ablate.evidence import evidence
from tuner.engine.controller import StudyController
from tuner.engine.stages import Stages
from tuner.engine.stop_requests import StopRequests
from tuner.engine.versioning import StudyCode
from tuner.results import events
from tuner.results.record import StudyRecord
from tuner.results.recorder import Recorder
from tuner.results.trial_record import ABLATION, UNFINISHED, TrialRecord


def planned(
    record: StudyRecord, winner: TrialRecord, changes: list[events.Change], seeds: int
) -> events.AblationPlanned:
    """A plan with more seeds begins with the same ones."""
    fresh = [seeding.derive(record.study["seed"], "ablation", index) for index in range(seeds)]
    return events.AblationPlanned(events.FORMAT, record.owner, winner.id, changes, fresh)


class _Stages(Stages):
    def interrupted(self) -> list[TrialRecord]:
        return [run for run in self._record.ablations.planned() if run.interrupted]

    def steps_left(self) -> float:
        runs = (run for run in self._record.ablations.planned() if run.state in UNFINISHED)
        return float(sum(run.config["steps"] - run.steps for run in runs))


class AblationController(StudyController):
    """The record must have the plan."""

    def __init__(
        self,
        recorder: Recorder,
        notify: Callable[[str], None],
        stops: StopRequests | None = None,
        code: StudyCode | None = None,
    ) -> None:
        super().__init__(recorder, _Stages(recorder, Clock(0), notify), notify, stops, code)

    def finish(self) -> None:
        self.stop("interrupted", None)

    def stop(self, state: events.StopState, reason: str | None) -> None:
        """How far the runs have come decides whether there is a result."""
        self._checkpoints.sweep()
        result = evidence(self.record) if self.record.ablations.is_over else None
        with closing(self._recorder):
            self._recorder.write(events.AblationEnded(result))

    def _after_run(self, run: TrialRecord) -> None:
        super()._after_run(run)
        if run.origin == ABLATION:
            self.record.weights_of(run).unlink(missing_ok=True)
