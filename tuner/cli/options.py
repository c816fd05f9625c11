"""The options of commands that run the code of a study's folder."""

from typing import Annotated

import typer

from tuner.results import trust


def _for_this_command(context: typer.Context, given: bool) -> bool:
    context.with_resource(trust.consent(given))
    return given


Trust = Annotated[
    bool,
    typer.Option(
        "--trust",
        callback=_for_this_command,
        help="Run the code and pickles of a study's folder that you did not write.",
    ),
]
"""Declaring it is enough: it holds until the command ends."""
PlayNewCode = Annotated[
    bool,
    typer.Option("--new-code", help="Play on your code and data as they are now, not as trained."),
]
