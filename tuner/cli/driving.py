"""What the commands that run trials share."""

from collections.abc import Callable
from typing import Annotated, NoReturn

import typer

from tuner.app.outcome import Outcome
from tuner.app.session import Session
from tuner.cli import common
from tuner.cli.signals import Signals
from tuner.engine.stop_requests import Stopped
from tuner.report.documents import status_document, training_document
from tuner.report.text.display import ConsoleDisplay

Address = Annotated[
    str | None, typer.Option(metavar="RAY", help="Join this Ray cluster; do not start one.")
]
Local = Annotated[
    bool, typer.Option("--local", help="Run one trial at a time in this process, without Ray.")
]


def drive(
    command: Callable[[Session], Outcome], as_json: bool, address: str | None, local: bool
) -> NoReturn:
    """Runs `command`, shows how it ended, and exits. The time limit counts from here."""
    answer, display = common.reserve_stdout(as_json), ConsoleDisplay()
    try:
        outcome = command(Session(display, Signals(), address, local))
    except Stopped as stopped:  # before any trial began
        raise typer.Exit(stopped.exit_status) from None
    record = outcome.record
    display.conclude(record, outcome.stopped)
    answer(status_document(record) if record.is_search else training_document(record))
    outcome.raise_if_failed()
    raise typer.Exit(outcome.stopped.exit_status if outcome.stopped else 0)
