"""Holds a rollout on the device, and deals it out in shuffled minibatches."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from trainables.accel.device import DeviceArray
from trainables.common.data import Array, Rollout


class Minibatches:
    """Each `take` moves to the next minibatch, so compiled updates can repeat without Python.

    All have one size. A seed's last one, and any that only other seeds need, are padded with
    samples that are not `live`.
    """

    def __init__(self, like: Rollout[Array], batch_size: int, device: torch.device) -> None:
        length, n_seeds, slots = like.live.shape
        self._size = min(batch_size, length * slots)
        shape = (n_seeds, -(-length * slots // self._size), self._size)
        # On a CPU these share the buffer's memory, which for images is most of a trial's.
        self._tables = {name: rows.to(device) for name, rows in _tables(like).items()}
        self._order = DeviceArray(np.zeros(shape, np.int64), device)
        self._live = DeviceArray(np.zeros(shape, np.float32), device)
        self.cursor = torch.zeros(1, device=device)
        self.count = 0
        """The minibatches in one epoch."""

    def load(self, rollout: Rollout[Array]) -> None:
        for name, table in _tables(rollout).items():
            self._tables[name].copy_(table)
        rows, live = np.arange(rollout.live.size).reshape(rollout.live.shape), rollout.live
        self._live_rows = [rows[:, seed][live[:, seed]] for seed in range(live.shape[1])]
        counts, shape = live.sum((0, 2)), self._order.tensor.shape
        self._live.set((np.arange(shape[1] * shape[2]) < counts[:, None]).reshape(shape))
        self.count = -(-int(counts.max()) // self._size)

    def shuffled(self, generators: Sequence[np.random.Generator]) -> Array:
        """An order for one epoch."""
        order = np.empty(self._order.tensor.shape, np.int64)
        for seed, (rows, generator) in enumerate(zip(self._live_rows, generators, strict=True)):
            own = order[seed].reshape(-1)
            own[: len(rows)] = generator.permutation(rows)
            own[len(rows) :] = rows[0] if len(rows) else 0
        return order

    def seek(self, order: Array, minibatch: int) -> None:
        self._order.set(order)
        self.cursor.fill_(minibatch)

    def take(self) -> Rollout[Tensor]:
        index = self.cursor.long()
        self.cursor.add_(1)
        rows, live = (one.tensor.index_select(1, index) for one in (self._order, self._live))
        fields = {
            name: table.index_select(0, rows.view(-1)).unflatten(0, (-1, self._size))
            for name, table in self._tables.items()
        }
        return Rollout(**fields, live=live.squeeze(1))


def _tables(rollout: Rollout[Array]) -> dict[str, Tensor]:
    """Each field that a sample takes along, with a row for each sample."""
    fields = {k: one for k, one in rollout._asdict().items() if k != "live" and one is not None}
    return {name: torch.from_numpy(field).flatten(0, 2) for name, field in fields.items()}
