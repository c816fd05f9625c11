from typing import Annotated

import typer

from tuner.cli import common
from tuner.core import words


def clean(
    folder: common.FolderArgument,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would be removed, and remove nothing.")
    ] = False,
    checkpoints: Annotated[
        bool, typer.Option("--checkpoints", help="Also remove unfinished trials' checkpoints.")
    ] = False,
    as_json: common.AsJson = False,
) -> None:
    """Free a stopped study's disk space. Keeps its results and the winner's weights."""
    from tuner.app.clean import clean_study

    removed = clean_study(folder, checkpoints, dry_run)
    total = sum(map(sum, removed.values()))
    if as_json:
        kinds = {kind: {"files": len(each), "bytes": sum(each)} for kind, each in removed.items()}
        common.print_json({"dry_run": dry_run, "bytes": total, "removed": kinds})
        return
    for kind, sizes in removed.items():
        if sizes:
            print(f"{kind}: {words.counted(len(sizes), 'file')}, {words.size(sum(sizes))}")
    print(f"{'Would free' if dry_run else 'Freed'} {words.size(total)}.")
