"""A training's checkpoints. Each is one file of state, and the pieces of replay that it lists.

No file is ever rewritten, and a checkpoint counts only once the study's journal names it. So one
that was cut off half-way does no harm, nor does a worker that was wrongly presumed dead.
"""

import contextlib
import secrets
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from trainables.common import archive
from trainables.common.store import Files
from trainables.training import migrations
from trainables.training.base import BaseTraining
from trainables.training.group import Group

KEPT = 2  # the previous checkpoint is the fallback if the newest is damaged
MAX_BYTES_PER_PIECE = 64 * 2**20  # bounds the memory that saving and loading take


class CheckpointLost(Exception):
    """One of a checkpoint's files is damaged or missing. Any other error may be temporary."""


class Piece(NamedTuple):
    """Vector steps `start` up to `stop` of one task's replay."""

    task: int
    start: int
    stop: int
    name: str


class Checkpoints:
    def __init__(self, store: Files, folder: str) -> None:
        self._store, self._folder = store, folder
        self._pieces: list[Piece] = []
        self._needed: deque[set[str]] = deque(maxlen=KEPT)

    def save(self, training: BaseTraining | Group) -> str:
        """Returns the checkpoint's name. Only the new part of the replay is written."""
        written: list[str] = []
        try:
            pieces = list(self._write_replay(training, written))
            version = migrations.CHECKPOINT_VERSION
            state = {"version": version, "training": training.state_dict(), "replay": pieces}
            name = self._write(f"state-{training.steps}", state, written)
        except OSError:
            with contextlib.suppress(OSError):  # on a full disk, the journal needs the room
                self._store.remove([self._path(one) for one in written])
            raise
        self._remember(name, pieces)
        return name

    def load(self, name: str, training: BaseTraining | Group) -> int:
        """Loads into a new training. Returns how many environments restarted their episode."""
        migrations.upgrade_checkpoint(state := self._read(name))
        pieces = [Piece(*piece) for piece in state["replay"]]
        for piece in pieces:
            training.storages[piece.task].put(self._read(piece.name))
        restarted = training.load_state_dict(state["training"])
        self._remember(name, pieces)
        return restarted

    def remove_stale(self) -> None:
        """Removes what the latest checkpoints do not need. The journal must name them by now."""
        needed = {self._path(name) for names in self._needed for name in names}
        self._store.remove(self._store.sizes(self._folder).keys() - needed)

    def _write_replay(self, training: BaseTraining | Group, written: list[str]) -> Iterator[Piece]:
        for task, storage in enumerate(training.storages):
            retained = storage.retained_steps
            kept = [p for p in self._pieces if p.task == task and p.stop > retained.start]
            yield from kept
            # The last steps are written again: an episode that restarts changes them.
            first = max(retained.start, kept[-1].stop - storage.MUTABLE_STEPS if kept else 0)
            stride = max(1, MAX_BYTES_PER_PIECE // storage.bytes_per_vector_step)
            for start in range(first, retained.stop, stride):
                stop = min(start + stride, retained.stop)
                name = self._write(f"replay-{task}-{start}", storage.span(start, stop), written)
                yield Piece(task, start, stop, name)

    def _remember(self, name: str, pieces: list[Piece]) -> None:
        self._pieces = pieces
        self._needed.append({name, *(piece.name for piece in pieces)})

    def _write(self, stem: str, tree: Any, written: list[str]) -> str:
        written.append(name := f"{stem}-{secrets.token_hex(4)}.npz")
        self._store.write(self._path(name), archive.pack(tree))
        return name

    def _read(self, name: str) -> Any:
        try:
            return archive.unpack(self._store.read(self._path(name)))
        except (FileNotFoundError, archive.Damaged) as error:
            raise CheckpointLost(error) from error

    def _path(self, name: str) -> str:
        return f"{self._folder}/{name}"
