"""Draws every stored transition with the same probability."""

from collections.abc import Sequence

import numpy as np

from trainables import seeding
from trainables.data import Array
from trainables.replay.storage import Storage


class UniformSampler:
    def __init__(self, seeds: Sequence[int]) -> None:
        self._generators = [seeding.generator(seed, "replay") for seed in seeds]

    def positions(self, storage: Storage, size: int) -> Array:
        # Scaling a float costs a quarter of `Generator.integers` at the size of a batch.
        draws = np.empty((len(self._generators), size))
        for row, generator in zip(draws, self._generators, strict=True):
            generator.random(out=row)
        return (draws * (storage.head - storage.oldest)).astype(np.int64) + storage.oldest
