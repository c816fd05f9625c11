"""`tuner run`"""

from typing import Annotated

import typer

from tuner.app.outcome import Outcome
from tuner.app.session import Session
from tuner.cli import common
from tuner.cli.driving import Address, Local, drive
from tuner.cli.options import Trust


def run(
    study: common.StudyArgument,
    out: common.Out = None,
    address: Address = None,
    local: Local = False,
    resume: Annotated[
        bool, typer.Option("--resume", help="If --out holds a study already, continue it.")
    ] = False,
    overrides: common.Overrides = None,
    trust: Trust = False,
    as_json: common.AsJson = False,
) -> None:
    """Search for the best configuration, confirm it on fresh seeds, and leave it in best.yaml."""

    def command(session: Session) -> Outcome:
        from tuner.app.run import run

        return run(session, study, out, overrides or (), resume)

    drive(command, as_json, address, local)
