"""Starts a search in a new folder, or continues one."""

import os
from pathlib import Path
from typing import Any

from trainables.accel.native import library
from tuner.app.outcome import Outcome
from tuner.app.session import Needs, Session
from tuner.engine import resuming
from tuner.engine.controller import StudyController
from tuner.engine.stages import Stages
from tuner.engine.steering.editor import Editor
from tuner.engine.versioning import StudyCode
from tuner.executors.base import Executor
from tuner.launchers.attempts import SECONDS_USED
from tuner.report.text.resumption import resumption_lines
from tuner.results import files
from tuner.results.recorder import Recorder
from tuner.study.plan import Plan, plan_search, refuse_replay_too_large
from tuner.study.reload import reload_study
from tuner.study.study import Study


def start_search(session: Session, study: Study, out: Path | None) -> Outcome:
    if session.address is None:
        refuse_replay_too_large(study, study.extremes)
    plan = plan_search(study)
    for warning in plan.warnings:
        session.display.warn(warning)
    folder = files.new_study_folder(out, study.settings.name)
    resolved = study.resolved() | {"compile": plan.compile}
    found = {"caveats": study.findings.caveats, "repeatable": study.findings.repeatable}
    recorder = Recorder.create(
        folder, resolved, study.code_folders, earlier=study.earlier.found, **found
    )
    code = StudyCode(recorder, session.display.notify, session.started)
    code.begin(study.import_paths, study.common)
    return _drive(session, recorder, code, study, plan)


def continue_search(
    session: Session, recorder: Recorder, code: StudyCode, changes: dict[str, Any]
) -> Outcome:
    with code.loading():
        study, plan = reload_study(recorder.record, changes, code.import_paths)
    code.verify(study.common)
    return _drive(session, recorder, code, study, plan, changes)


def _drive(
    session: Session,
    recorder: Recorder,
    code: StudyCode,
    study: Study,
    plan: Plan,
    changes: dict[str, Any] | None = None,
) -> Outcome:
    """`changes` is None for a new search."""
    settings, say, notify = study.settings, session.display.say, session.display.notify

    def begin(executor: Executor) -> StudyController:
        workers = executor.max_concurrent
        if changes is None:
            say(
                f"{settings.name}: {study.extent}, {min(workers, study.trials or workers)} "
                f"at a time {executor.placement}. Results go to {recorder.record.folder}"
            )
        else:
            resuming.reopen(recorder, changes)
            code.save()
        started = session.started - float(os.getenv(SECONDS_USED, "0"))
        stages = Stages.of_study(
            study, plan, recorder, notify, started, workers, executor.seconds_to_stop
        )
        editor = Editor(recorder.record, code, executor.memory_per_job, (study, plan))
        controller = StudyController(recorder, stages, notify, session.stops, code, editor)
        if changes is not None:
            say(*resumption_lines(recorder.record, plan.scheduler.rungs))
        return controller

    if plan.compile and not (session.local or session.address):
        library.build_in_background()
    needs = Needs(
        study.common,
        plan.memory_bytes,
        settings.storage,
        settings.step_timeout,
        plan.gpu_bytes,
        settings.max_concurrent,
    )
    return session.drive(recorder, needs, begin, new=changes is None)
