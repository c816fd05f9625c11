from pathlib import Path
from typing import Annotated

import typer

from tuner.cli import common
from tuner.cli.options import Trust
from tuner.core import words
from tuner.core.errors import InputError
from tuner.launchers.ray_jobs import Submitted


def submit(
    study: common.StudyArgument,
    address: Annotated[
        str, typer.Option(metavar="URL", help="The address of the cluster's dashboard.")
    ] = "http://127.0.0.1:8265",
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The study's folder on the cluster's head node."),
    ] = None,
    local: Annotated[bool, typer.Option("--local", hidden=True)] = False,
    overrides: common.Overrides = None,
    trust: Trust = False,
    as_json: common.AsJson = False,
) -> None:
    """Submit a study to a running cluster as a Ray job, and return once it has started."""
    if local:
        fix = words.command("run", study, "--local")
        raise InputError(f"--local: submit always uses a cluster. To run without Ray: {fix}")
    answer = common.reserve_stdout(as_json)
    from tuner.app.submit import submit_study

    show_submitted(submit_study(study, address, out, overrides or (), print), answer)


def show_submitted(submitted: Submitted, answer: common.Answer) -> None:
    job, folder, address, log = submitted
    print(f"{log}\nJob: {address.rstrip('/')}/#/jobs/{job}")
    print(f"Next: {words.command('status', folder, '--address', address)}")
    answer({"job": job, "folder": str(folder), "address": address})
