from pathlib import Path

from typer import Option

from tuner.app import edit as editing
from tuner.cli import options
from tuner.cli.steering import show_receipt


def edit(
    folder: Path = options.FOLDER,
    settings: list[str] | None = Option(
        None,
        "--set",
        metavar="KEY=VALUE",
        help="A new range or choice, or a new trials, time_limit or step_budget.",
    ),
    address: str | None = options.DASHBOARD,
    trust: bool = options.TRUST,
    as_json: bool = options.JSON,
) -> None:
    """Change a range or a limit of a running or stopped study. Earlier trials still count."""
    show_receipt(editing.edit(folder, settings or (), address), folder, address, as_json)
