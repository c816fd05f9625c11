"""`tuner train`"""

from typing import Annotated

import typer

from tuner.app.outcome import Outcome
from tuner.app.session import Session
from tuner.cli import common
from tuner.cli.driving import drive
from tuner.cli.options import Trust


def train(
    study: common.StudyArgument,
    seed: Annotated[
        int | None, typer.Option(min=0, help="The first seed. By default, the study's.")
    ] = None,
    out: common.Out = None,
    overrides: common.Overrides = None,
    trust: Trust = False,
    as_json: common.AsJson = False,
) -> None:
    """Train one configuration, without Ray: the baseline, if the study has distributions.

    Given the --out of the same training that was stopped, it continues from its checkpoint.
    """
    seeded = [] if seed is None else [f"seed={seed}"]

    def command(session: Session) -> Outcome:
        from tuner.app.train import train

        return train(session, study, out, [*(overrides or ()), *seeded])

    drive(command, as_json, address=None, local=True)
