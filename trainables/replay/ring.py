"""Circular storage addressed by absolute position."""

import numpy as np
from numpy.typing import DTypeLike

from trainables.data import Array


class Ring:
    """The last `length` vector steps of one field, for every seed.

    A position is `step * n_envs + environment` and never wraps, so rings of different lengths
    share positions, and `position + n_envs` is the same environment one step later.
    """

    def __init__(
        self, grid: tuple[int, int], length: int, shape: tuple[int, ...], dtype: DTypeLike
    ) -> None:
        n_seeds, n_envs = grid
        self._length = length
        self._size = length * n_envs
        self._steps = np.zeros((n_seeds, length, n_envs, *shape), dtype)
        self._rows = self._steps.reshape(n_seeds * self._size, *shape)
        self._starts = np.arange(n_seeds)[:, None] * self._size

    def write(self, step: int, values: Array) -> None:
        self._steps[:, step % self._length] = values

    def rows(self, positions: Array) -> Array:
        """Where `[seed, ...]` positions lie. Rings of one length share the answer."""
        starts = self._starts if positions.ndim == 2 else self._starts[..., None]
        rows: Array = positions % self._size + starts
        return rows

    def take(self, rows: Array) -> Array:
        return self._rows.take(rows, axis=0)

    def read(self, positions: Array) -> Array:
        return self.take(self.rows(positions))
