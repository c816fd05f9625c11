import contextlib
import sys
from pathlib import Path
from typing import Annotated

import typer

from tuner.cli import common
from tuner.cli.streams import print_document
from tuner.core import words


def import_(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A W&B sweep, or RL Zoo's hyperparameters.")
    ],
    output: common.Output = None,
    env: Annotated[
        str | None, typer.Option(metavar="ID", help="The environment. It selects Zoo's entry.")
    ] = None,
    algorithm: Annotated[
        str | None, typer.Option(metavar="NAME", help="The algorithm, if FILE does not name it.")
    ] = None,
    overrides: common.Overrides = None,
    as_json: common.AsJson = False,
) -> None:
    """Convert a W&B sweep or an RL Zoo entry to a study, and list what does not carry over."""
    answer = common.reserve_stdout(as_json)
    from tuner.app.import_ import import_study

    with contextlib.redirect_stdout(sys.stderr):  # environments print as they are built
        result = import_study(file, output, env, algorithm, overrides or ())
    if not (output or as_json):
        print_document(result.text)
    for line in result.summary(with_places=True):
        common.print_error(line)
    if output:
        common.print_error(f"Wrote {output}\nNext: {words.command('check', output)}")
    notes = {"not_carried_over": result.dropped, "notes": result.notes}
    document = {"study": result.study, "file": output and str(output), "renamed": result.renames}
    answer(document | {key: [note._asdict() for note in some] for key, some in notes.items()})
