"""`tuner confirm`"""

from typing import Annotated

import typer

from tuner.app.outcome import Outcome
from tuner.app.session import Session
from tuner.cli import common
from tuner.cli.driving import Address, Local, drive
from tuner.cli.options import Trust
from tuner.core.addresses import is_dashboard
from tuner.core.errors import InputError


def confirm(
    folder: common.FolderArgument,
    top: Annotated[
        int | None, typer.Option(min=1, metavar="K", help="How many of the best trials to retrain.")
    ] = None,
    seeds: Annotated[
        int | None,
        typer.Option(min=2, metavar="N", help="Seeds to choose on, and as many more to publish."),
    ] = None,
    address: Address = None,
    local: Local = False,
    overrides: common.Overrides = None,
    trust: Trust = False,
    as_json: common.AsJson = False,
) -> None:
    """Retrain a study's best trials on fresh seeds, or finish a confirmation that was stopped."""
    if address and is_dashboard(address):
        raise InputError(f"--address {address}: run confirm on the head node, with --address auto.")
    flags = [f"confirm.{key}={n}" for key, n in (("top", top), ("seeds", seeds)) if n is not None]

    def command(session: Session) -> Outcome:
        from tuner.app.confirm import confirm

        return confirm(session, folder, [*(overrides or ()), *flags])

    drive(command, as_json, address, local)
