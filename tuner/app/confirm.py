"""Retrains a study's best trials on fresh seeds, or finishes a confirmation that was stopped."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from trainables.common.settings import SettingError
from trainables.config import Resources
from trainables.script.config import config_of
from trainables.training.probe import Probed, probe
from tuner.app.outcome import Outcome
from tuner.app.session import Needs, Session
from tuner.core import words
from tuner.core.clock import Clock
from tuner.core.errors import InputError, TunerError
from tuner.engine.confirm.confirmation import Confirmation
from tuner.engine.confirm.request import read_request
from tuner.engine.controller import StudyController
from tuner.engine.stages import Stages
from tuner.engine.versioning import StudyCode
from tuner.executors.base import Executor
from tuner.results.record import StudyRecord
from tuner.results.recorder import Recorder
from tuner.space.plain import unescape

USUAL_TOP = 5


def confirm(session: Session, folder: Path, overrides: Sequence[str] = ()) -> Outcome:
    """`overrides` may set `confirm` and `time_limit`."""
    with session.isolating(), closing(Recorder.take(folder)) as recorder:
        record, notify = recorder.record, session.display.notify
        if record.in_doubt:
            again = words.command("resume", folder)
            raise InputError(f"{folder}: its damaged journal left trials in doubt. First: {again}")
        if record.best() is None:
            raise TunerError(f"{folder}: no trial has a valid score, so none can be confirmed.")
        request = read_request(record, overrides)
        code = StudyCode(recorder, session.display.warn, session.started)
        code.restore()
        with code.loading():
            probed = _probe_candidates(record, request.confirm.top)
        code.verify(probed[0].config)

        def begin(executor: Executor) -> StudyController:
            recorder.reopen()
            code.save()
            limit = request.time_limit or float("inf")
            clock = Clock(session.started, limit, executor.seconds_to_stop)
            confirmation = Confirmation(
                request.confirm, recorder, clock, executor.max_concurrent, notify
            )
            stopped = record.confirmation and not record.confirmation.concluded
            if stopped and not any(one.startswith("confirm") for one in overrides):
                notify("Continuing the confirmation that was stopped.")
            else:
                confirmation.begin(record.full_trials, after_a_search=False)
            stages = Stages(recorder, clock, notify, confirmation=confirmation)
            return StudyController(recorder, stages, notify, session.stops, code)

        memory_bytes, study = max(one.memory_bytes for one in probed), record.study
        resources = Resources.model_validate(study.get("resources", {}))  # `resume` may change them
        config = probed[0].config.model_copy(update={"resources": resources})
        gpu_bytes = max(one.gpu_bytes for one in probed)
        storage, timeout, most = map(study.get, ("storage", "step_timeout", "max_concurrent"))
        needs = Needs(config, memory_bytes, storage, timeout, gpu_bytes, most)
        return session.drive(recorder, needs, begin)


def _probe_candidates(record: StudyRecord, top: int | None) -> list[Probed]:
    """Builds their environments, so that missing code shows before Ray starts."""
    best = record.best_trials()
    chosen = best[: top or USUAL_TOP] + [trial for trial in best if trial.origin == "baseline"]
    configs = [config_of(unescape(t.config) | {"seeds": 1}) for t in chosen]
    try:
        return [probe(config) for config in configs]
    except SettingError as error:
        raise InputError(f"{record.folder}: cannot be trained here. {error}") from None
