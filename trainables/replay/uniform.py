"""Draws every stored transition with the same probability."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from trainables.common import seeding
from trainables.common.data import Array
from trainables.replay.storage import Storage


class UniformSampler:
    def __init__(self, seeds: Sequence[int]) -> None:
        self._draws = seeding.Draws([seeding.generator(seed, "replay") for seed in seeds])
        self._ones = np.ones((len(seeds), 0), np.float32)

    def draw(self, storage: Storage, size: int, progress: float) -> tuple[Array, Array]:
        if self._ones.shape[1] != size:
            self._ones = np.ones((len(self._ones), size), np.float32)
        # Scaling a float costs a quarter of `Generator.integers` at the size of a batch.
        oldest = storage.oldest
        positions = (self._draws.take(size) * float(storage.head - oldest)).astype(np.int64)
        return positions + oldest if oldest else positions, self._ones

    def update_priorities(self, positions: Array, errors: Array) -> None:
        """Uniform sampling has no priorities."""

    def state_dict(self) -> dict[str, Any]:
        return self._draws.state_dict()

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self._draws.load_state_dict(saved)
