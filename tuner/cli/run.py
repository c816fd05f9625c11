"""`tuner run`"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tuner.cli import common
from tuner.cli.conducting import Address, Needs, Session, driving
from tuner.cli.resume import go_on
from tuner.errors import InputError
from tuner.report import words
from tuner.results import files, journal

if TYPE_CHECKING:
    from tuner.cluster.sizing import Sizing
    from tuner.study.study import Study


def run(
    study: common.StudyArgument,
    out: common.Out = None,
    address: Address = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="If --out holds a study already, go on with that.")
    ] = False,
    overrides: common.Overrides = None,
    as_json: common.AsJson = False,
) -> None:
    """Search for the best configuration, confirm it on fresh seeds, and leave it in best.yaml."""
    if resume and out is None:
        raise InputError("--resume: needs --out, to know which study to go on with.")
    if resume and out is not None and journal.exists(out):
        go_on(out, address, overrides or (), as_json, study)
    with driving(as_json) as session:
        _start(session, study, out, address, overrides or ())


def _start(
    session: Session, study: str, out: Path | None, address: str | None, overrides: Sequence[str]
) -> None:
    from tuner.conductor import Conductor
    from tuner.results.recorder import Recorder
    from tuner.study.load import load_study
    from tuner.study.plan import plan_search, refuse_replay_too_large

    if out is not None:
        files.refuse_if_used(out)
    loaded = load_study(study, overrides)
    if address is None:
        refuse_replay_too_large(loaded, loaded.extremes)
    plan = plan_search(loaded)
    for warning in plan.warnings:
        session.warn(warning)
    folder = files.new_study_folder(out, loaded.settings.name)
    resolved = loaded.resolved() | {"compile": plan.compile}
    recorder = Recorder.create(
        folder, resolved, loaded.code_folders, loaded.earlier.found, loaded.sources
    )

    def begin(sizing: "Sizing") -> Conductor:
        session.say(_introduction(loaded, folder, sizing))
        return Conductor.of_study(
            loaded, plan, recorder, session.notify, session.started, sizing.at_once
        )

    session.conduct(recorder, address, Needs.of(loaded, plan), begin, new=True)


def _introduction(study: "Study", folder: Path, sizing: "Sizing") -> str:
    gpu = f" and {sizing.trial.gpu:g} GPU" if sizing.trial.gpu else ""
    return (
        f"{study.settings.name}: {words.counted(study.trials, 'trial')} of up to "
        f"{study.common.steps:,} steps, {min(sizing.at_once, study.trials)} at a time with "
        f"{sizing.trial.cpu:g} CPU{gpu} each. Results go to {folder}"
    )
