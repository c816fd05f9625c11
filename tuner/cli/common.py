"""The arguments that commands share, and their handling of output and signals."""

import contextlib
import json
import os
import signal
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, TextIO

import typer

StudyArgument = Annotated[
    str, typer.Argument(metavar="STUDY", help="A study file, or the name of a bundled study.")
]
FolderArgument = Annotated[Path, typer.Argument(metavar="DIR", help="A study's folder.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a key: dotted, with a YAML value."),
]
Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Where to keep the results. By default, a new one in runs/."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]


def print_json(document: dict[str, Any], file: TextIO | None = None) -> None:
    print(json.dumps(document, allow_nan=False), file=file)


def reserve_stdout(as_json: bool) -> Callable[[dict[str, Any]], None]:
    """Returns what prints the JSON document, or nothing without `as_json`.

    All other output goes to standard error from here on: simulators print from C, and at exit.
    """
    if not as_json:
        return lambda _: None
    sys.stdout.flush()
    reserved, sys.stdout = os.dup(1), sys.stderr
    os.dup2(2, 1)

    def answer(document: dict[str, Any]) -> None:
        with os.fdopen(reserved, "w") as file:
            print_json(document, file)

    return answer


class Stopped(BaseException):
    def __init__(self, number: int) -> None:
        super().__init__(f"stopped by {signal.Signals(number).name}")
        self.exit_status = 128 + number


class Signals:
    """Notes SIGINT and SIGTERM, so that a command can stop where its record is whole."""

    def __init__(self) -> None:
        self.caught: Stopped | None = None
        self._at_once = False
        self.install()

    def install(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._catch)

    def check(self) -> None:
        if self.caught:
            raise self.caught

    @contextlib.contextmanager
    def interruptible(self) -> Iterator[None]:
        """For work that writes nothing, where `Stopped` may be raised at any point."""
        self._at_once = True
        try:
            self.check()
            yield
        finally:
            self._at_once = False

    def _catch(self, number: int, _frame: object) -> None:
        self.caught = Stopped(number)
        if self._at_once:
            raise self.caught
