"""Draws every stored transition with the same probability."""

from collections.abc import Sequence

import numpy as np

from trainables import seeding
from trainables.data import Array
from trainables.replay.storage import Storage


class UniformSampler:
    def __init__(self, seeds: Sequence[int]) -> None:
        self._generators = [seeding.generator(seed, "replay") for seed in seeds]

    def draw(self, storage: Storage, size: int, progress: float) -> tuple[Array, Array]:
        # Scaling a float costs a quarter of `Generator.integers` at the size of a batch.
        draws = np.empty((len(self._generators), size))
        for row, generator in zip(draws, self._generators, strict=True):
            generator.random(out=row)
        positions = (draws * (storage.head - storage.oldest)).astype(np.int64) + storage.oldest
        return positions, np.ones(draws.shape, np.float32)

    def rate(self, positions: Array, errors: Array) -> None:
        """Errors make no difference here."""
