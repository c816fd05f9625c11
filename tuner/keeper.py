"""The driver's side of a study's checkpoints: where they lie, and when they may go."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from trainables.store import is_s3, open_store
from tuner.errors import InputError
from tuner.results.record import StudyRecord
from tuner.results.trial_record import UNFINISHED, TrialRecord


class Keeper:
    def __init__(self, record: StudyRecord, storage: str | None) -> None:
        self._record = record
        self.address = _address(record, storage)
        self._store = open_store(self.address)

    def open(self) -> None:
        """Finds out at the start what would otherwise show at the first checkpoint."""
        try:
            self._store.create()
            self._store.write("probe", b"")
            self._store.remove(["probe"])
        except OSError as error:
            raise InputError(
                f"storage: {self.address} cannot be written: {error.strerror or error}. "
                "Check the address and your rights to it, or give another with --set storage=..."
            ) from None

    def keeping(self, trial: TrialRecord, at_steps: Sequence[int] = ()) -> dict[str, Any]:
        """The fields of a `trainables.trial.Keeping`."""
        return {
            "address": self.address,
            "folder": _folder(trial),
            "names": list(trial.checkpoints),
            "every": self._record.study.get("checkpoint_every"),
            "at_steps": list(at_steps),
        }

    def drop(self, trial: TrialRecord) -> None:
        with contextlib.suppress(OSError):  # `sweep` tries again
            self._store.remove(self._store.sizes(_folder(trial)))

    def spare(self, unfinished_too: bool = False) -> dict[str, int]:
        """The sizes of the files from which no trial will go on."""
        trials = () if unfinished_too else (*self._record.trials, *self._record.retrials)
        needed = {
            _folder(trial) for trial in trials if trial.state in UNFINISHED or trial.checkpoints
        }
        sizes = self._store.sizes()
        return {name: size for name, size in sizes.items() if name.split("/")[0] not in needed}

    def copy_from(self, other: "Keeper") -> list[str]:
        """Returns the names that were copied: none, if the other storage is out of reach."""
        try:
            names = list(other._store.sizes())
        except OSError:
            return []
        self._store.create()
        for name in names:
            self._store.write(name, other._store.read(name))
        return names

    def remove(self, names: Sequence[str]) -> None:
        self._store.remove(names)
        self._store.remove_if_empty()

    def sweep(self) -> None:
        with contextlib.suppress(OSError):  # `tuner clean` tries again
            self.remove(list(self.spare()))


def _folder(trial: TrialRecord) -> str:
    return f"trial-{trial.key}"


def _address(record: StudyRecord, storage: str | None) -> str:
    """A place of the study's own, so that nothing else there is ever taken for a checkpoint."""
    own = f"checkpoints-{record.id}"
    if storage is None:
        return str(record.folder.resolve() / own)
    if not is_s3(storage):
        return str((record.working_dir / Path(storage).expanduser() / own).resolve())
    place, _, query = storage.partition("?")
    endpoint = os.getenv("AWS_ENDPOINT_URL_S3") or os.getenv("AWS_ENDPOINT_URL")
    if endpoint and "endpoint_override=" not in query:  # so that every node goes to the same server
        query = "&".join(filter(None, (query, f"endpoint_override={endpoint}")))
    return f"{place.rstrip('/')}/{own}{'?' * bool(query)}{query}"
