"""What the commands that run trials share."""

from collections.abc import Callable
from typing import Concatenate, NoReturn, ParamSpec

import typer

from tuner.app.outcome import Outcome
from tuner.app.session import Session
from tuner.cli import printing
from tuner.cli.signals import Signals
from tuner.engine.stop_requests import Stopped
from tuner.report.documents import status_document, training_document
from tuner.report.text.display import ConsoleDisplay

P = ParamSpec("P")


class Driver:
    def __init__(self, as_json: bool, address: str | None, local: bool) -> None:
        """The time limit counts from here, so create it before the slow imports."""
        self.answer = printing.reserve_stdout(as_json)
        self._session = Session(ConsoleDisplay(), Signals(), address, local)

    def run(
        self, command: Callable[Concatenate[Session, P], Outcome], *args: P.args, **kwargs: P.kwargs
    ) -> Outcome:
        try:
            return command(self._session, *args, **kwargs)
        except Stopped as stopped:  # before any trial began
            raise typer.Exit(stopped.exit_status) from None

    def drive(
        self, command: Callable[Concatenate[Session, P], Outcome], *args: P.args, **kwargs: P.kwargs
    ) -> NoReturn:
        """Runs `command`, shows how it ended, and exits."""
        outcome = self.run(command, *args, **kwargs)
        record = outcome.record
        self._session.display.conclude(record, outcome.stopped)
        self.answer(status_document(record) if record.is_search else training_document(record))
        outcome.raise_if_failed()
        raise typer.Exit(outcome.stopped.exit_status if outcome.stopped else 0)
