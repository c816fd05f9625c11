from pathlib import Path

from typer import Option

from tuner.cli import options, printing
from tuner.core import words
from tuner.core.errors import InputError
from tuner.launchers.ray_jobs import Submitted


def submit(
    study: str = options.STUDY,
    address: str = Option(
        "http://127.0.0.1:8265", metavar="URL", help="The address of the cluster's dashboard."
    ),
    out: Path | None = Option(
        None, metavar="DIR", help="The study's folder on the cluster's head node."
    ),
    local: bool = Option(False, "--local", hidden=True),
    overrides: list[str] | None = options.OVERRIDES,
    trust: bool = options.TRUST,
    as_json: bool = options.JSON,
) -> None:
    """Submit a study to a running cluster as a Ray job, and return once it has started."""
    if local:
        fix = words.command("run", study, "--local")
        raise InputError(f"--local: submit always uses a cluster. To run without Ray: {fix}")
    answer = printing.reserve_stdout(as_json)
    from tuner.app.submit import submit_study

    show_submitted(submit_study(study, address, out, overrides or (), print), answer)


def show_submitted(submitted: Submitted, answer: printing.Answer) -> None:
    job, folder, address, log = submitted
    print(f"{log}\nJob: {address.rstrip('/')}/#/jobs/{job}")
    print(f"Next: {words.command('status', folder, '--address', address)}")
    answer({"job": job, "folder": str(folder), "address": address})
