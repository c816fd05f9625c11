from pathlib import Path

from typer import Option

from tuner.cli import options, printing
from tuner.cli.driving import Driver
from tuner.cli.submit import show_submitted
from tuner.core.addresses import is_dashboard
from tuner.core.errors import InputError
from tuner.launchers.ray_jobs import RayJobs


def resume(
    folder: Path = options.FOLDER,
    address: str | None = Option(
        None,
        metavar="RAY",
        help="Join this Ray cluster. With its dashboard's http:// address, resume DIR there.",
    ),
    local: bool = options.LOCAL,
    overrides: list[str] | None = options.OVERRIDES,
    new_code: bool = Option(
        False,
        "--new-code",
        help="If your code or data has changed, start a new study on it beside DIR, with DIR's "
        "trials as a warm start.",
    ),
    trust: bool = options.TRUST,
    as_json: bool = options.JSON,
) -> None:
    """Continue after a stop or a crash. With --set trials=N, grow a finished study."""
    if local or not (address and is_dashboard(address)):
        driver = Driver(as_json, address, local)
        from tuner.app.resume import resume

        driver.drive(resume, folder, overrides or (), new_code)
    if new_code:
        raise InputError(
            "--new-code: the cluster has only the code that was submitted. Submit the study "
            "again, or run this on the head node with --address auto."
        )
    arguments = ["resume", *(f"--set={one}" for one in overrides or ()), *["--trust"] * trust]
    answer = printing.reserve_stdout(as_json)
    show_submitted(RayJobs(address).launch(folder, arguments, None), answer)
