"""Prints what commands show: JSON, tables, notes and the next step."""

import contextlib
import json
import os
import re
import sys
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal, TextIO

from tuner.cli.streams import guard_streams, outlive_readers
from tuner.core import words
from tuner.report.text.summary import make_console

progress = partial(print, flush=True)
Answer = Callable[[dict[str, Any] | str], None]


def print_json(document: dict[str, Any], file: TextIO | None = None) -> None:
    print(json.dumps(document, allow_nan=False), file=file)


def print_document(text: str) -> None:
    """Prints YAML or JSON for a program to read, leaving its values unchanged.

    Both formats escape control characters themselves, so any that remain are in comments.
    """
    kept = (words.visible(c) if unicodedata.category(c) in ("Cc", "Cs") else c for c in text)
    guard_streams()[0].write_raw("".join(kept))


def reserve_stdout(as_json: bool) -> Answer:
    """Returns a function that prints a JSON document or a text, or nothing without `as_json`.

    All other output then goes to standard error, as simulators print from C and at exit.
    """
    outlive_readers()
    if not as_json:
        return lambda _: None
    sys.stdout.flush()
    reserved, sys.stdout = os.dup(1), sys.stderr
    os.dup2(2, 1)

    def answer(document: dict[str, Any] | str) -> None:
        with contextlib.suppress(BrokenPipeError), os.fdopen(reserved, "w") as file:
            if isinstance(document, str):
                file.write(document)
            else:
                print_json(document, file)

    return answer


def print_table(rows: Iterable[Sequence[str]], *justify: Literal["left", "right"]) -> None:
    from rich.table import Column, Table  # imported late, so that the other commands start sooner

    table = Table.grid(*(Column(justify=one, overflow="fold") for one in justify), padding=(0, 2))
    for row in rows:
        table.add_row(*row)
    console = make_console()
    with console.capture() as captured:
        console.print(table)
    print(re.sub(" +\n", "\n", captured.get()), end="")


def print_next(command: str, study: str | Path, overrides: Sequence[str] = ()) -> None:
    sets = [word for override in overrides for word in ("--set", override)]
    print(f"Next: {words.command(command, study, *sets)}")


def note(text: str) -> None:
    print(text, file=sys.stderr)
