"""Finds the first and last stored step of a position's episode."""

import numpy as np

from trainables.common.data import Array
from trainables.replay.storage import Storage

SPAN = 2**40  # more vector steps than any training has


class EpisodeBounds:
    """An index of the storage's `ends`. It rebuilds itself on demand, so it is not saved."""

    def __init__(self) -> None:
        self._indexed = 0
        # Sorted: `copy * SPAN + time` of each end, between two sentinels.
        self._ends = np.array([-SPAN, np.iinfo(np.int64).max])

    def __call__(self, storage: Storage, positions: Array) -> tuple[Array, Array]:
        """Returns both as positions. An episode in progress ends at the newest step."""
        n_envs = storage.n_envs
        oldest, now = storage.oldest // n_envs, storage.head // n_envs
        self._catch_up(storage, oldest, now)
        times, envs = np.divmod(positions, n_envs)
        bases = (np.arange(len(positions))[:, None] * n_envs + envs) * SPAN
        after = np.searchsorted(self._ends, bases + times)
        first = np.maximum(self._ends[after - 1] - bases + 1, oldest)
        last = np.minimum(self._ends[after] - bases, now - 1)
        return first * n_envs + envs, last * n_envs + envs

    def _catch_up(self, storage: Storage, oldest: int, now: int) -> None:
        start, self._indexed = max(self._indexed, oldest), now
        seeds, times, envs = storage.ends.span(start, now).nonzero()
        if len(times):
            held = self._ends % SPAN >= oldest
            held[0] = True
            kept, new = self._ends[held], np.sort((seeds * storage.n_envs + envs) * SPAN + times)
            self._ends = np.insert(kept, np.searchsorted(kept, new + start), new + start)
