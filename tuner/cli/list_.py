import time
from pathlib import Path
from typing import Any

from typer import Argument

from tuner.app.list_ import list_studies
from tuner.cli import options, printing
from tuner.core import words
from tuner.results.files import RUNS

HEADINGS = ("folder", "name", "state", "trials", "best", "confirmed", "last event")


def list_(
    root: Path = Argument(RUNS, metavar="[ROOT]", help="The folder to look in, at any depth."),
    address: str | None = options.DASHBOARD,
    as_json: bool = options.JSON,
) -> None:
    """List the studies under a folder, with their states and best scores."""
    studies = list_studies(root, address)
    if as_json:
        printing.print_json({"studies": studies})
    elif not studies:
        print(f"{root} holds no study. To start one: {words.command('run', 'cartpole')}")
    else:
        rows = [HEADINGS, *map(_row, studies)]
        printing.print_table(rows, "left", "left", "left", "right", "right", "right", "left")
        for study in (study for study in studies if study["state"] == "damaged"):
            printing.note(study["reason"])


def _row(study: dict[str, Any]) -> list[str]:
    best, updated = study["best"] or {}, study["updated"]
    scores = best.get("score"), (best.get("confirmed") or {}).get("mean")
    return [
        *(words.visible_line(study[key]) for key in ("folder", "name")),
        study["state"] + " (breaks the constraints)" * (best.get("feasible") is False),
        *map(words.number, (study["trials"], *scores)),
        time.strftime("%Y-%m-%d %H:%M", time.localtime(updated)) if updated else "-",
    ]
