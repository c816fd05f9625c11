"""`tuner resume`"""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from tuner import resuming
from tuner.cli import common
from tuner.cli.conducting import Needs, Session, driving
from tuner.cli.submit import hand_over
from tuner.cli.training import train_on
from tuner.cluster.jobs import Jobs, is_dashboard
from tuner.report.resumed import resumption_lines
from tuner.results.recorder import Recorder

if TYPE_CHECKING:
    from tuner.cluster.sizing import Sizing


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
    as_json: common.AsJson = False,
) -> None:
    """Go on after a stop or a crash. With --set trials=N, grow a finished study."""
    if address and is_dashboard(address):
        sets = [f"--set={override}" for override in overrides or ()]
        hand_over(Jobs(address), folder, ["resume", *sets], None, common.reserve_stdout(as_json))
    else:
        go_on(folder, address, overrides or (), as_json)


def go_on(
    folder: Path,
    address: str | None,
    overrides: Sequence[str],
    as_json: bool,
    source: str | None = None,
) -> NoReturn:
    """With `source`, the overrides are of that study file, which must be the folder's own."""
    with driving(as_json) as session, closing(Recorder.take(folder)) as recorder:
        record, changes = recorder.record, {}
        if source is not None:
            from tuner.study.load import load_study
            from tuner.study.reload import edits

            overrides = edits(record, load_study(source, overrides))
        if overrides:
            from tuner.study.reload import read_changes

            changes = read_changes(record, overrides)
        if not record.is_search:
            from trainables.isolation import isolating

            common.enter_working_dir(record)
            with isolating(False):
                train_on(recorder, changes, session.answer, resumed=True)
        changes = resuming.completed(record, changes)
        if not resuming.has_work(record, changes):
            session.say("Nothing is left to resume. To grow the study, raise --set trials=N.")
            session.close(record)
        common.enter_working_dir(record)
        _conduct(session, recorder, address, changes)


def _conduct(
    session: Session, recorder: Recorder, address: str | None, changes: dict[str, Any]
) -> NoReturn:
    from tuner.conductor import Conductor
    from tuner.study.reload import reload_study

    record = recorder.record
    study, plan = reload_study(record, changes)

    def begin(sizing: "Sizing") -> Conductor:
        resuming.take_up(recorder, changes)
        conductor = Conductor.of_study(
            study, plan, recorder, session.notify, session.started, sizing.at_once
        )
        session.say(*resumption_lines(record, plan.scheduler.rungs))
        return conductor

    session.conduct(recorder, address, Needs.of(study, plan), begin)
