"""`tuner show`"""

from typing import Annotated

import typer

from tuner.app.studies import read_study
from tuner.cli import common
from tuner.core import words
from tuner.core.errors import InputError
from tuner.report.documents import trial_document
from tuner.report.text.resumption import restoration
from tuner.results import files

CURVE_POINTS = 10


def show(
    folder: common.FolderArgument,
    trial: Annotated[
        str,
        typer.Argument(
            metavar="TRIAL", help="A trial's number, best, or a confirmation run such as c3."
        ),
    ],
    address: common.Dashboard = None,
    as_json: common.AsJson = False,
) -> None:
    """Show one trial: why it ended, its scores and its whole configuration."""
    record = read_study(folder, address, common.print_error)
    known = {str(one.key): one for one in (*record.trials, *record.confirmation_runs)}
    found = record.best() if trial == "best" else known.get(trial.lstrip("0") or trial[:1])
    if found is None:
        there = f"0 to {len(record.trials) - 1}" if record.trials else "none yet"
        raise InputError(f"{folder}: has no trial '{trial}'. Its trials are {there}.")
    document = trial_document(record, found)
    if as_json:
        common.print_json(document)
        return
    why = f", {found.reason}" if found.reason else ""
    origin = found.origin if found.of is None else f"trial {found.of} again, for {found.origin}"
    _say(f"Trial {found.key} ({origin}): {found.state}{why}")
    episodes = sum(len(run["episode_returns"]) for run in document["runs"])
    counted = "" if address else f"{episodes:,} episodes, "
    _say(f"{found.steps:,} steps, {counted}{words.duration(found.seconds)}")
    if found.checkpoints:
        _say(f"Its checkpoint is at step {found.saved_steps:,}.")
    for restored in found.restorations:
        _say(f"It {restoration(restored)}.")
    _say("")
    for name, value in found.metrics.items():
        if value is not None:
            _say(f"{name:<32}{words.number(value):>10}")
    if found.curve:
        _say(f"\n{'steps':>12}{'score':>10}")
        for steps, score in found.curve[:: -max(1, len(found.curve) // CURVE_POINTS)][::-1]:
            _say(f"{steps:>12,}{words.number(score):>10}")
    _say(f"\n{files.to_yaml(found.config)}")
    trial_folder = files.trial_folder(folder, found.key)
    names = ["on the cluster"] if address else sorted(p.name for p in trial_folder.glob("*"))
    _say(f"Files in {trial_folder}: {', '.join(names)}")
    if found.traceback:
        _say(f"\n{found.traceback.rstrip()}")


def _say(text: str) -> None:
    print(words.visible(text))
