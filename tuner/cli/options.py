"""Options of the commands that run a study's code or load one of its policies."""

from typing import Annotated

import typer

from tuner.results import trust


def _apply_trust(context: typer.Context, given: bool) -> bool:
    context.with_resource(trust.consent(given))
    return given


Trust = Annotated[
    bool,
    typer.Option(
        "--trust",
        callback=_apply_trust,
        help="Run the code and pickles of a study's folder that you did not write.",
    ),
]
"""A command only needs to declare this option: its callback holds until the command ends."""
PlayNewCode = Annotated[
    bool, typer.Option("--new-code", help="Use your current code and data, not the stored copy.")
]
Trial = Annotated[int | None, typer.Option(min=0, help="The trial. By default, the winner.")]
Seed = Annotated[int | None, typer.Option(help="One of the trial's seeds. By default, its first.")]
Task = Annotated[int | None, typer.Option(min=0, help="An index into the study's list of tasks.")]
Saved = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Weights saved in training, such as score-18 or step-5000."),
]
Epsilon = Annotated[
    float | None,
    typer.Option(min=0, max=1, help="The chance of a random action. By default, the study's."),
]
