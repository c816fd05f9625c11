"""Draws uniformly from the live steps of a storage, skipping those of idle agent slots."""

from collections.abc import Sequence

import numpy as np

from trainables.common.data import Array
from trainables.replay.storage import Storage
from trainables.replay.uniform import UniformSampler


class Positions:
    """A queue of ascending positions, in one contiguous array."""

    def __init__(self) -> None:
        self._array, self._start, self._stop = np.zeros(0, np.int64), 0, 0

    def update(self, new: Array, oldest: int) -> Array:
        """Appends `new`, drops the positions before `oldest`, and returns the queue."""
        self._start += int(np.searchsorted(self._array[self._start : self._stop], oldest))
        if self._stop + len(new) > len(self._array):
            held = self._array[self._start : self._stop]
            self._array = np.concatenate([held, np.zeros(len(held) + len(new), np.int64)])
            self._start, self._stop = 0, len(held)
        self._array[self._stop : self._stop + len(new)] = new
        self._stop += len(new)
        return self._array[self._start : self._stop]


class LiveSampler(UniformSampler):
    """The index of live steps rebuilds itself from the storage, so it is not saved."""

    def __init__(self, seeds: Sequence[int]) -> None:
        super().__init__(seeds)
        self._indexes, self._indexed = [Positions() for _ in seeds], 0

    def draw(self, storage: Storage, size: int, progress: float) -> tuple[Array, Array]:
        new, live = storage.since(self._indexed)
        self._indexed, positions = storage.head, []
        for index, real, shares in zip(self._indexes, live, self._draws.take(size), strict=True):
            held = index.update(new[real], storage.oldest)
            positions.append(held[(shares * len(held)).astype(np.int64)])
        return np.array(positions), np.ones((len(positions), size), np.float32)
