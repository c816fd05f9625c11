from pathlib import Path

from typer import Option

from tuner.cli import options
from tuner.cli.driving import Driver
from tuner.core.addresses import is_dashboard
from tuner.core.errors import InputError


def confirm(
    folder: Path = options.FOLDER,
    top: int | None = Option(
        None, min=1, metavar="K", help="How many of the best trials to retrain."
    ),
    seeds: int | None = Option(
        None, min=2, metavar="N", help="Seeds to choose on, and as many more to publish."
    ),
    address: str | None = options.ADDRESS,
    local: bool = options.LOCAL,
    overrides: list[str] | None = options.OVERRIDES,
    trust: bool = options.TRUST,
    as_json: bool = options.JSON,
) -> None:
    """Retrain a study's best trials on fresh seeds, or finish a confirmation that was stopped."""
    if address and is_dashboard(address):
        raise InputError(f"--address {address}: run confirm on the head node, with --address auto.")
    driver = Driver(as_json, address, local)
    from tuner.app.confirm import confirm

    sets = options.as_overrides(overrides, {"confirm.top": top, "confirm.seeds": seeds})
    driver.drive(confirm, folder, sets)
