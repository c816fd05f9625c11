"""Decides where a study's checkpoints are stored, and removes those that no run needs."""

import contextlib
import os
from collections.abc import Collection, Sequence
from pathlib import Path

from trainables.common.store import Store, is_s3
from trainables.worker.job import CheckpointConfig
from tuner.core import words
from tuner.core.errors import InputError
from tuner.results.record import StudyRecord
from tuner.results.trial_record import UNFINISHED, TrialRecord


class CheckpointManager:
    """A copy of a study's folder has its own place in `storage`, and removes files only there."""

    def __init__(self, record: StudyRecord, storage: str | None) -> None:
        self._record = record
        self.address = _address(record, storage, record.own_place)
        self._store = Store(self.address)
        self._journalled = _address(record, record.study.get("storage"), record.place)

    def open(self) -> None:
        """Checks the storage now, as a fault would otherwise show only at the first checkpoint."""
        if self._record.study.get("storage") and any(
            one.checkpoints for one in self._record.all_runs
        ):
            self._refuse_if_out_of_reach()
        try:
            self._store.create()
            self._store.write("probe", b"")
            self._store.remove(["probe"])
        except OSError as error:
            raise InputError(
                f"storage: {self.address} cannot be written: {error.strerror or error}. "
                "Check the address and your rights to it, or give another with --set storage=..."
            ) from None

    def config(self, trial: TrialRecord, at_steps: Sequence[int] = ()) -> CheckpointConfig:
        every = self._record.study.get("checkpoint_every")
        return CheckpointConfig(self.address, _folder(trial), trial.checkpoints, every, at_steps)

    def drop(self, trial: TrialRecord) -> None:
        with contextlib.suppress(OSError):  # `sweep` tries again
            self._store.remove(self._store.sizes(_folder(trial)))

    def spare(self, unfinished_too: bool = False) -> dict[str, int]:
        """The sizes of the files from which no trial will continue."""
        trials = () if unfinished_too else self._record.all_runs
        needed = {
            _folder(trial) for trial in trials if trial.state in UNFINISHED or trial.checkpoints
        }
        sizes = self._store.sizes()
        return {name: size for name, size in sizes.items() if name.split("/")[0] not in needed}

    def fetch(self) -> None:
        """Copies the checkpoints here, if the journal has them elsewhere."""
        if self._journalled == self.address:
            return
        source = Store(self._journalled)
        self._store.create()
        for trial in (one for one in self._record.all_runs if one.checkpoints):
            for name in source.sizes(_folder(trial)):
                with contextlib.suppress(FileNotFoundError):  # the original may be running
                    self._store.write(name, source.read(name))

    def remove(self, names: Collection[str]) -> None:
        self._store.remove(names)
        self._store.remove_if_empty()

    def sweep(self, unfinished_too: bool = False) -> None:
        with contextlib.suppress(OSError):  # `tuner clean` tries again
            self.remove(self.spare(unfinished_too))

    def _refuse_if_out_of_reach(self) -> None:
        """A disk that is not mounted would pass for one from which the checkpoints are gone."""
        record, place = self._record, Path(self._journalled)
        try:
            Store(self._journalled).sizes()
            if not is_s3(self._journalled):  # the original of a copy may have finished
                (place if record.own_place == record.place else place.parent).stat()
        except OSError as error:
            clean = words.command("clean", record.folder, "--checkpoints")
            raise InputError(
                f"storage: the checkpoints in {self._journalled} are out of reach: "
                f"{error.strerror or error}. Resume once they are back, or give them up: {clean}"
            ) from None


def _folder(trial: TrialRecord) -> str:
    return f"trial-{trial.key}"


def _address(record: StudyRecord, storage: str | None, place: str) -> str:
    """Each study has its own folder, so that no other file is ever taken for a checkpoint."""
    if storage is None:
        return str(record.folder.resolve() / f"checkpoints-{record.id}")
    own = f"checkpoints-{place}"
    if not is_s3(storage):
        return str((record.working_dir / Path(storage).expanduser() / own).resolve())
    bucket, _, query = storage.partition("?")
    endpoint = os.getenv("AWS_ENDPOINT_URL_S3") or os.getenv("AWS_ENDPOINT_URL")
    if endpoint and "endpoint_override=" not in query:  # so that every node goes to the same server
        query = "&".join(filter(None, (query, f"endpoint_override={endpoint}")))
    return f"{bucket.rstrip('/')}/{own}{'?' * bool(query)}{query}"
