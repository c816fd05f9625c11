from pathlib import Path

from typer import Option

from tuner.app import enqueue as enqueuing
from tuner.cli import options
from tuner.cli.steering import show_receipt


def enqueue(
    folder: Path = options.FOLDER,
    settings: list[str] | None = Option(
        None, "--set", metavar="KEY=VALUE", help="A value of a searched key, or of any in params."
    ),
    address: str | None = options.DASHBOARD,
    trust: bool = options.TRUST,
    as_json: bool = options.JSON,
) -> None:
    """Have a running or stopped study try a configuration next. Keys left out are drawn."""
    show_receipt(enqueuing.enqueue(folder, settings or (), address), folder, address, as_json)
