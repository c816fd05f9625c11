"""`tuner resume`"""

from typing import Annotated

import typer

from tuner.app.outcome import Outcome
from tuner.app.session import Session
from tuner.cli import common
from tuner.cli.driving import Local, drive
from tuner.cli.options import Trust
from tuner.cli.submit import show_submitted
from tuner.core.addresses import is_dashboard
from tuner.core.errors import InputError
from tuner.launchers.ray_jobs import RayJobs


def resume(
    folder: common.FolderArgument,
    address: Annotated[
        str | None,
        typer.Option(
            metavar="RAY",
            help="Join this Ray cluster. With its dashboard's http:// address, resume DIR there.",
        ),
    ] = None,
    local: Local = False,
    overrides: common.Overrides = None,
    new_code: Annotated[
        bool,
        typer.Option(
            "--new-code",
            help="If your code or data has changed, start a new study on it beside DIR, with DIR's "
            "trials as a warm start.",
        ),
    ] = False,
    trust: Trust = False,
    as_json: common.AsJson = False,
) -> None:
    """Continue after a stop or a crash. With --set trials=N, grow a finished study."""

    def command(session: Session) -> Outcome:
        from tuner.app.resume import resume

        return resume(session, folder, overrides or (), new_code)

    if local or not (address and is_dashboard(address)):
        drive(command, as_json, address, local)
    if new_code:
        raise InputError(
            "--new-code: the cluster has only the code that was submitted. Submit the study "
            "again, or run this on the head node with --address auto."
        )
    arguments = ["resume", *(f"--set={one}" for one in overrides or ()), *["--trust"] * trust]
    answer = common.reserve_stdout(as_json)
    show_submitted(RayJobs(address).launch(folder, arguments, None), answer)
