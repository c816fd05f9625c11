"""Draws uniformly from a storage in which some steps are no transitions."""

from collections.abc import Sequence

import numpy as np

from trainables.common.data import Array
from trainables.replay.storage import Storage
from trainables.replay.uniform import UniformSampler


class Positions:
    """In rising order. They come at one end and go at the other."""

    def __init__(self) -> None:
        self._room, self._start, self._stop = np.zeros(0, np.int64), 0, 0

    def update(self, new: Array, oldest: int) -> Array:
        """Returns all that it then holds."""
        self._start += int(np.searchsorted(self._room[self._start : self._stop], oldest))
        if self._stop + len(new) > len(self._room):
            held = self._room[self._start : self._stop]
            self._room = np.concatenate([held, np.zeros(len(held) + len(new), np.int64)])
            self._start, self._stop = 0, len(held)
        self._room[self._stop : self._stop + len(new)] = new
        self._stop += len(new)
        return self._room[self._start : self._stop]


class LivingSampler(UniformSampler):
    """Its index catches up with the storage by itself, and so needs no saving."""

    def __init__(self, seeds: Sequence[int]) -> None:
        super().__init__(seeds)
        self._indexes, self._known = [Positions() for _ in seeds], 0

    def draw(self, storage: Storage, size: int, progress: float) -> tuple[Array, Array]:
        new, live = storage.since(self._known)
        self._known, positions = storage.head, []
        for index, real, shares in zip(self._indexes, live, self._draws.take(size), strict=True):
            held = index.update(new[real], storage.oldest)
            positions.append(held[(shares * len(held)).astype(np.int64)])
        return np.array(positions), np.ones((len(positions), size), np.float32)
