"""`tuner clean`"""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from tuner.cli import common
from tuner.core import words
from tuner.results import files
from tuner.results.record import StudyRecord
from tuner.results.trial_record import TrialRecord


def clean(
    folder: common.FolderArgument,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would be removed, and remove nothing.")
    ] = False,
    checkpoints: Annotated[
        bool,
        typer.Option("--checkpoints", help="Those of unfinished trials too, which then retrain."),
    ] = False,
    as_json: common.AsJson = False,
) -> None:
    """Free a stopped study's disk space. Its results and its winner's weights stay."""
    from tuner.engine.checkpoints import CheckpointManager
    from tuner.results.recorder import Recorder

    with closing(Recorder.take(folder)) as recorder:
        record = recorder.record
        keeper, local = CheckpointManager(record, record.study.get("storage")), _spare_files(record)
        if checkpoints and not dry_run and any(one.checkpoints for one in _runs(record)):
            recorder.discard_checkpoints()  # first, as their storage may be gone for good
        saved = keeper.spare(unfinished_too=checkpoints)
        sizes = {kind: [path.stat().st_size for path in paths] for kind, paths in local.items()}
        sizes["checkpoints"] = list(saved.values())
        if not dry_run:
            keeper.remove(list(saved))
            for path in (path for paths in local.values() for path in paths):
                path.unlink()
    total = sum(map(sum, sizes.values()))
    if as_json:
        kinds = {kind: {"files": len(each), "bytes": sum(each)} for kind, each in sizes.items()}
        common.print_json({"dry_run": dry_run, "bytes": total, "removed": kinds})
        return
    for kind, each in sizes.items():
        if each:
            print(f"{kind}: {words.counted(len(each), 'file')}, {words.size(sum(each))}")
    print(f"{'Would free' if dry_run else 'Freed'} {words.size(total)}.")


def _runs(record: StudyRecord) -> list[TrialRecord]:
    return [*record.trials, *record.confirmation_runs]


def _spare_files(record: StudyRecord) -> dict[str, list[Path]]:
    """While the study is unfinished, any trial that has weights may yet win."""
    folder, best = record.folder, record.best()
    homes = {one.key: files.trial_folder(folder, one.key) for one in _runs(record)}
    homes = {
        k: home for k, home in homes.items() if home.resolve().is_relative_to(folder.resolve())
    }
    settled = record.state != "interrupted" and best is not None
    its_runs = [run.key for run in record.confirmation_runs if best and run.of == best.id]
    winners = {best and best.key, *its_runs}
    losers = [home for key, home in homes.items() if settled and key not in winners]
    return {
        "weights of trials that lost": [p for home in losers for p in home.glob(files.WEIGHTS)],
        "TensorBoard files": [p for home in homes.values() for p in home.glob("events.out.*")],
        "half-written files": [p for home in homes.values() for p in home.glob(".*.partial")],
    }
