"""Circular storage addressed by absolute position, in the host's memory or a device's."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import DTypeLike

from trainables.accel.device import upload
from trainables.common.data import Array


class Ring:
    """The last `length` vector steps of one field, for every seed.

    A position is `step * n_envs + environment` and never wraps, so rings of different lengths
    share positions, and `position + n_envs` is the same environment one step later.
    """

    def __init__(
        self,
        grid: tuple[int, int],
        length: int,
        shape: tuple[int, ...],
        dtype: DTypeLike,
        device: Any = None,
    ) -> None:
        n_seeds, n_envs = grid
        self._length, self._device = length, device
        self._size = length * n_envs
        self.blank_row = n_seeds * self._size
        """A row of zeros, which is never written."""
        self._rows = self._zeros((self.blank_row + 1, *shape), dtype)
        self._steps = self._rows[:-1].reshape(n_seeds, length, n_envs, *shape)
        self._table = torch.as_tensor(self._rows)
        self._starts = np.arange(n_seeds)[:, None] * self._size

    def write(self, step: int, values: Array | bool) -> None:
        self._steps[:, step % self._length] = values

    def rows(self, positions: Array, wraps: bool = True) -> Array:
        """The rows of `[seed, ...]` positions. They are the same in all rings of one length."""
        rows: Array = positions % self._size if wraps else positions
        if len(self._starts) > 1:
            rows = rows + (self._starts if positions.ndim == 2 else self._starts[..., None])
        return rows

    def take(self, rows: Array) -> Any:
        return self._rows.take(rows, 0)

    def gather(self, rows: torch.Tensor) -> torch.Tensor:
        """`take` in tensor operations."""
        return torch.unflatten(self._table.index_select(0, rows.flatten()), 0, rows.shape)

    def read(self, positions: Array) -> Any:
        return self.take(self.rows(positions))

    def span(self, start: int, stop: int) -> Array:
        """`[seed, step, environment, ...]` values of these vector steps, on the host."""
        values: Array = self._steps[:, np.arange(start, stop) % self._length]
        return values

    def put(self, start: int, values: Array) -> None:
        """Writes a `span` back. If it is longer than the ring, only its end is kept."""
        steps = np.arange(start, start + values.shape[1])[-self._length :] % self._length
        self._steps[:, self.to_device(steps)] = self.to_device(values[:, -self._length :])

    def hold(self, parts: Sequence["Ring"], steps: int) -> None:
        """Moves the first `steps` of these rings into this one's seeds. They become views of it."""
        first = 0
        for part in parts:
            stop = first + len(part._steps)
            self._steps[first:stop, :steps] = part._steps[:, :steps]
            part._steps = self._steps[first:stop]
            part._rows = self._rows[first * self._size : stop * self._size]
            part._table = torch.as_tensor(part._rows)
            first = stop

    def to_device(self, values: Array) -> Any:
        """`values` as the kind of array that `take` gives."""
        return values

    def _zeros(self, shape: tuple[int, ...], dtype: DTypeLike) -> Any:
        return np.zeros(shape, dtype)


class DeviceRing(Ring):
    """Takes arrays and gives tensors. Only `span` waits for the device."""

    def write(self, step: int, values: Array | bool) -> None:
        super().write(step, self.to_device(np.asarray(values)))

    def take(self, rows: Array) -> Any:
        return self._rows[self.to_device(rows)]

    def span(self, start: int, stop: int) -> Array:
        steps = self.to_device(np.arange(start, stop) % self._length)
        values: Array = self._steps[:, steps].cpu().numpy()
        return values

    def to_device(self, values: Array) -> Any:
        return upload(values, self._device)

    def _zeros(self, shape: tuple[int, ...], dtype: DTypeLike) -> Any:
        return torch.from_numpy(np.zeros((), dtype)).new_zeros(shape, device=self._device)
