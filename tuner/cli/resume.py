"""`tuner resume`"""

import os
from collections.abc import Sequence
from contextlib import closing
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from tuner.cli import common
from tuner.cli.conducting import Needs, Session, driving
from tuner.cli.options import Trust
from tuner.cli.starting import start_search
from tuner.cli.submit import show_submitted
from tuner.cli.train import start_training
from tuner.cli.training import train_on
from tuner.core.addresses import is_dashboard
from tuner.core.errors import InputError
from tuner.engine import resuming
from tuner.launchers.ray_jobs import RayJobs
from tuner.report.text.resumption import resumption_lines
from tuner.results.recorder import Recorder
from tuner.results.trust import require
from tuner.results.version import listed

if TYPE_CHECKING:
    from tuner.engine.versioning import StudyCode
    from tuner.executors.sizing import Sizing


def resume(
    folder: common.FolderArgument,
    address: Annotated[
        str | None,
        typer.Option(
            metavar="RAY",
            help="Join this Ray cluster. With its dashboard's http:// address, resume DIR there.",
        ),
    ] = None,
    overrides: common.Overrides = None,
    new_code: Annotated[
        bool,
        typer.Option(
            "--new-code",
            help="If your code or data has changed, start anew on it beside DIR, with DIR's trials "
            "as a warm start.",
        ),
    ] = False,
    trust: Trust = False,
    as_json: common.AsJson = False,
) -> None:
    """Go on after a stop or a crash. With --set trials=N, grow a finished study."""
    if address and is_dashboard(address):
        if new_code:
            raise InputError(
                "--new-code: the cluster has only the code that was submitted. Submit the study "
                "again, or run this on the head node with --address auto."
            )
        command = ["resume", *(f"--set={one}" for one in overrides or ()), *["--trust"] * trust]
        answer = common.reserve_stdout(as_json)
        show_submitted(RayJobs(address).launch(folder, command, None), answer)
    else:
        go_on(folder, address, overrides or (), as_json, new_code=new_code)


def go_on(
    folder: Path,
    address: str | None,
    overrides: Sequence[str],
    as_json: bool,
    source: str | None = None,
    new_code: bool = False,
) -> NoReturn:
    """With `source`, the overrides are of that study file, which must be the folder's own."""
    with driving(as_json) as session, closing(Recorder.take(folder)) as recorder:
        from trainables.common.isolation import isolating
        from tuner.engine.versioning import StudyCode
        from tuner.study.load import load_study
        from tuner.study.reload import edits, named_import_paths, read_changes

        record, code = recorder.record, StudyCode(recorder, session.warn, session.started)
        if source is not None:
            with isolating():  # a child of its own, as the file's code may be another version
                now = load_study(source, overrides, record.study)
            code.restore()
            with code.loading():
                overrides = edits(record, now, code.import_paths)
        changes = read_changes(record, overrides) if overrides else {}
        if new_code and (changed := record.version.changed(record.working_dir)):
            session.say(f"Changed or gone: {listed(changed)}. {folder} stays as it is.")
            _start_anew(session, recorder, address, changes)
        named = named_import_paths(record, changes)
        if not record.is_search:
            with isolating(False):
                train_on(recorder, code, changes, session.answer, named)
        changes = resuming.with_implied_changes(record, changes)
        if not resuming.has_work(record, changes):
            session.say("Nothing is left to resume. To grow the study, raise --set trials=N.")
            session.close(record)
        code.restore(named)
        _conduct(session, recorder, code, address, changes)


def _conduct(
    session: Session,
    recorder: Recorder,
    code: "StudyCode",
    address: str | None,
    changes: dict[str, Any],
) -> NoReturn:
    from tuner.engine.controller import StudyController
    from tuner.study.reload import reload_study

    record = recorder.record
    with code.loading():
        study, plan = reload_study(record, changes, code.import_paths)
    code.verify(study.common)

    def begin(sizing: "Sizing") -> StudyController:
        resuming.reopen(recorder, changes)
        code.save()
        controller = StudyController.of_study(
            study, plan, recorder, session.notify, session.started, sizing.max_concurrent
        )
        controller.code = code
        session.say(*resumption_lines(record, plan.scheduler.rungs))
        return controller

    session.conduct(recorder, address, Needs.of(study, plan), begin)


def _start_anew(
    session: Session, recorder: Recorder, address: str | None, changes: dict[str, Any]
) -> NoReturn:
    """In the first free one of DIR-2, DIR-3 and so on."""
    from trainables.common import file_use
    from trainables.common.isolation import isolating
    from trainables.worker import workplace
    from tuner.study.reload import with_new_code

    record = recorder.record
    require(record)
    recorder.close()
    common.enter_working_dir(record)
    beside = (Path(f"{record.folder.resolve()}-{number}") for number in count(2))
    out = Path(os.path.relpath(next(path for path in beside if not path.exists())))
    workplace.forget(record.version.modules)
    file_use.watch()
    if record.is_search:
        start_search(session, with_new_code(record, changes), out, address)
    with isolating(False):
        start_training(with_new_code(record, changes), out, session.answer, session.started)
