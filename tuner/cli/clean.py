from pathlib import Path

from typer import Option

from tuner.cli import options, printing
from tuner.core import words


def clean(
    folder: Path = options.FOLDER,
    dry_run: bool = Option(
        False, "--dry-run", help="Show what would be removed, and remove nothing."
    ),
    checkpoints: bool = Option(
        False, "--checkpoints", help="Also remove unfinished trials' checkpoints."
    ),
    as_json: bool = options.JSON,
) -> None:
    """Free a stopped study's disk space. Keeps its results and the winner's weights."""
    from tuner.app.clean import clean_study

    removed = clean_study(folder, checkpoints, dry_run)
    total = sum(map(sum, removed.values()))
    if as_json:
        kinds = {kind: {"files": len(each), "bytes": sum(each)} for kind, each in removed.items()}
        printing.print_json({"dry_run": dry_run, "bytes": total, "removed": kinds})
        return
    for kind, sizes in removed.items():
        if sizes:
            print(f"{kind}: {words.counted(len(sizes), 'file')}, {words.size(sum(sizes))}")
    print(f"{'Would free' if dry_run else 'Freed'} {words.size(total)}.")
