"""`clean`: deletes the files of a stopped study that its results do not need."""

from contextlib import closing
from pathlib import Path

from tuner.engine.checkpoints import CheckpointManager
from tuner.results import files
from tuner.results.events import FORMAT, CheckpointsDiscarded
from tuner.results.record import StudyRecord
from tuner.results.recorder import Recorder


def clean_study(folder: Path, checkpoints: bool, dry_run: bool) -> dict[str, list[int]]:
    """Returns the sizes of the deleted files, by kind. `checkpoints` includes unfinished trials."""
    with closing(Recorder.take(folder)) as recorder:
        record = recorder.record
        manager = CheckpointManager(record, record.study.get("storage"))
        local = _unneeded_files(record)
        if checkpoints and not dry_run and any(run.checkpoints for run in record.all_runs):
            # First, as their storage may no longer exist.
            recorder.write(CheckpointsDiscarded(FORMAT, record.owner))
        stored = manager.spare(unfinished_too=checkpoints)
        sizes = {kind: [path.stat().st_size for path in paths] for kind, paths in local.items()}
        if not dry_run:
            manager.remove(list(stored))
            for path in (path for paths in local.values() for path in paths):
                path.unlink()
    return sizes | {"checkpoints": list(stored.values())}


def _unneeded_files(record: StudyRecord) -> dict[str, list[Path]]:
    """An unfinished study keeps all its weights, as any trial that has them may still win."""
    root, best = record.folder.resolve(), record.best()
    folders = {run.key: record.folder_of(run) for run in record.all_runs}
    folders = {key: path for key, path in folders.items() if path.resolve().is_relative_to(root)}
    losers = []
    if best and record.state != "interrupted":
        winners = {best.key, *(run.key for run in record.confirmation_runs if run.of == best.id)}
        losers = [path for key, path in folders.items() if key not in winners]
    return {
        "weights of trials that lost": [p for path in losers for p in path.glob(files.WEIGHTS)],
        "TensorBoard files": [p for path in folders.values() for p in path.glob("events.out.*")],
        "half-written files": [p for path in folders.values() for p in path.glob(".*.partial")],
    }
