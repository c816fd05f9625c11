"""Begins a search in a new folder: for `run`, and for `resume --new-code`."""

from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from tuner.cli.conducting import Needs, Session
from tuner.core import words
from tuner.results import files

if TYPE_CHECKING:
    from tuner.executors.sizing import Sizing
    from tuner.study.study import Study


def start_search(
    session: Session, study: "Study", out: Path | None, address: str | None
) -> NoReturn:
    from tuner.engine.controller import StudyController
    from tuner.engine.versioning import StudyCode
    from tuner.results.recorder import Recorder
    from tuner.study.plan import plan_search, refuse_replay_too_large

    if address is None:
        refuse_replay_too_large(study, study.extremes)
    plan = plan_search(study)
    for warning in plan.warnings:
        session.warn(warning)
    folder = files.new_study_folder(out, study.settings.name)
    resolved = study.resolved() | {"compile": plan.compile}
    found = {"caveats": plan.caveats, "repeatable": plan.repeatable}
    recorder = Recorder.create(folder, resolved, study.code_folders, study.earlier.found, **found)
    code = StudyCode(recorder, session.notify, session.started)
    code.begin(study.import_paths, study.common)

    def begin(sizing: "Sizing") -> StudyController:
        session.say(_introduction(study, folder, sizing))
        controller = StudyController.of_study(
            study, plan, recorder, session.notify, session.started, sizing.max_concurrent
        )
        controller.code = code
        return controller

    session.conduct(recorder, address, Needs.of(study, plan), begin, new=True)


def _introduction(study: "Study", folder: Path, sizing: "Sizing") -> str:
    gpu = f" and {sizing.trial.gpu:g} GPU" if sizing.trial.gpu else ""
    return (
        f"{study.settings.name}: {words.counted(study.trials, 'trial')} of up to "
        f"{study.common.steps:,} steps, {min(sizing.max_concurrent, study.trials)} at a time with "
        f"{sizing.trial.cpu:g} CPU{gpu} each. Results go to {folder}"
    )
