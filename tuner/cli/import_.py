"""`tuner import`"""

import contextlib
import sys
from pathlib import Path
from typing import Annotated

import typer

from tuner.app.outputs import is_stream, write_output
from tuner.cli import common
from tuner.cli.streams import print_document
from tuner.core import words


def convert(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A W&B sweep, or RL Zoo's hyperparameters.")
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write to this new file.")
    ] = None,
    env: Annotated[
        str | None, typer.Option(metavar="ID", help="The environment. It picks Zoo's entry.")
    ] = None,
    algorithm: Annotated[
        str | None, typer.Option(metavar="NAME", help="By default, the one that FILE suggests.")
    ] = None,
    overrides: common.Overrides = None,
    as_json: common.AsJson = False,
) -> None:
    """Convert a W&B sweep or an RL Zoo entry to a study, and list what does not carry over."""
    answer = common.reserve_stdout(as_json)
    from tuner.exchange.importing import imported

    home = output.parent if output and not is_stream(output) else Path.cwd()
    with contextlib.redirect_stdout(sys.stderr):  # environments print as they are built
        made = imported(file.expanduser(), env, algorithm, overrides or (), home)
    if output:
        write_output(output, made.text, new=True)
    elif not as_json:
        print_document(made.text)
    for line in made.remarks(placed=True):
        print(line, file=sys.stderr)
    if output:
        print(f"Wrote {output}\nNext: {words.command('check', output)}", file=sys.stderr)
    answer(
        {
            "study": made.study,
            "file": output and str(output),
            "renamed": made.renames,
            "not_carried_over": [note._asdict() for note in made.lost],
            "notes": [note._asdict() for note in made.notes],
        }
    )
