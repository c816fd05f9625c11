"""Prioritised replay, rank-based variant (Schaul et al. 2016), on exact ranks."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from trainables.common import seeding
from trainables.common.data import Array
from trainables.replay.storage import Storage

SLOT_BITS = 32
SLOT, UNSET = 2**SLOT_BITS - 1, -1


class Ranking:
    """Slots in the order of their errors. Each is one integer: its error's bits, then its slot."""

    def __init__(self, keys: Array) -> None:
        from sortedcontainers import SortedList  # imported late: only this sampler needs it

        self.keys = keys
        self._sorted = SortedList(keys[keys != UNSET].tolist())

    def set(self, slots: Array, errors: Array) -> None:
        slots, first = np.unique(slots, return_index=True)
        # Floats that are not negative have the order of their bits.
        bits = np.abs(errors[first]).astype(np.float32).view(np.int32).astype(np.int64)
        old, new = self.keys[slots], bits << SLOT_BITS | slots
        for key in old[old != UNSET].tolist():
            self._sorted.remove(key)
        self._sorted.update(new.tolist())
        self.keys[slots] = new

    def unset(self, slots: Array) -> None:
        for key in self.keys[slots].tolist():
            self._sorted.discard(key)
        self.keys[slots] = UNSET

    def __len__(self) -> int:
        return len(self._sorted)

    def at(self, ranks: Array) -> Array:
        """Rank 0 has the largest error."""
        return np.array([self._sorted[-1 - rank] & SLOT for rank in ranks.tolist()])


class RankSampler:
    """Draws in proportion to `rank ** -alpha`. A new transition ranks first."""

    BYTES_PER_STEP = 64

    def __init__(self, seeds: Sequence[int], capacity: int, alpha: float, beta: float) -> None:
        self._generators = [seeding.generator(seed, "replay") for seed in seeds]
        self._rankings = [Ranking(np.full(capacity, UNSET)) for _ in seeds]
        self._masses = np.cumsum(np.arange(1.0, capacity + 1) ** -alpha)
        self._capacity, self._alpha, self._beta = capacity, alpha, beta
        self._indexed = 0

    def draw(self, storage: Storage, size: int, progress: float) -> tuple[Array, Array]:
        new, live = storage.since(self._indexed)
        new, self._indexed = new % self._capacity, storage.head
        beta = self._beta + (1 - self._beta) * min(progress, 1.0)
        slots, weights = [], []
        for ranking, generator, real in zip(self._rankings, self._generators, live, strict=True):
            ranking.unset(new[~real])
            ranking.set(new[real], np.full(real.sum(), np.inf))
            masses = self._masses[: len(ranking)]
            shares = (np.arange(size) + generator.random(size)) / size
            ranks = np.searchsorted(masses[:-1], shares * masses[-1], "right")
            slots.append(ranking.at(ranks))
            weights.append(((ranks + 1) / (ranks.max() + 1)) ** (self._alpha * beta))
        positions = storage.oldest + (np.array(slots) - storage.oldest) % self._capacity
        return positions, np.array(weights, np.float32)

    def update_priorities(self, positions: Array, errors: Array) -> None:
        for ranking, row, values in zip(self._rankings, positions, errors, strict=True):
            ranking.set(row % self._capacity, values)

    def state_dict(self) -> dict[str, Any]:
        return {
            "generators": seeding.states(self._generators),
            "keys": [ranking.keys for ranking in self._rankings],
            "known": self._indexed,
        }

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        seeding.set_states(self._generators, saved["generators"])
        self._rankings, self._indexed = [Ranking(keys) for keys in saved["keys"]], saved["known"]
