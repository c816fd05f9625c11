"""`tuner run`"""

from typing import Annotated

import typer

from tuner.cli import common
from tuner.cli.conducting import Address, driving
from tuner.cli.options import Trust
from tuner.cli.resume import go_on
from tuner.cli.starting import start_search
from tuner.core.errors import InputError
from tuner.results import files, journal


def run(
    study: common.StudyArgument,
    out: common.Out = None,
    address: Address = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="If --out holds a study already, go on with that.")
    ] = False,
    overrides: common.Overrides = None,
    trust: Trust = False,
    as_json: common.AsJson = False,
) -> None:
    """Search for the best configuration, confirm it on fresh seeds, and leave it in best.yaml."""
    if resume and out is None:
        raise InputError("--resume: needs --out, to know which study to go on with.")
    if resume and out is not None and journal.exists(out):
        go_on(out, address, overrides or (), as_json, study)
    with driving(as_json) as session:
        from trainables.common import file_use
        from tuner.study.load import load_study

        if out is not None:
            files.refuse_if_used(out)
        file_use.watch()
        start_search(session, load_study(study, overrides or ()), out, address)
