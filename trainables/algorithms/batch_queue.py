"""Holds the batches and noise of several updates on the device, before the first one runs."""

from collections.abc import Sequence
from typing import Any

import torch

from trainables.accel.device import DeviceArray
from trainables.algorithms.optimiser import State
from trainables.common.data import AnyBatch, Lookup


class BatchQueue:
    """Each `take` moves to the next batch, so compiled updates can repeat without Python."""

    def __init__(
        self,
        like: AnyBatch[Any] | Lookup,
        batch_size: int,
        state: State,
        noise_names: Sequence[str],
    ) -> None:
        """`like` is an example input, with all batches along its second axis."""
        device, is_lookup = state["errors"].device, isinstance(like, Lookup)
        self._make: Any = like.read if isinstance(like, Lookup) else type(like)
        fields: Sequence[Any] = like[:1] if is_lookup else like
        self.depth: int = fields[0].shape[1] // batch_size
        self.cursor = torch.zeros(1, device=device)
        self._fields = [DeviceArray(field, device) for field in fields]
        self._batches = [array.tensor.unflatten(1, (self.depth, -1)) for array in self._fields]
        self.noise = {name: state[name].unsqueeze(1) for name in noise_names}
        """The `[seed, update, ...]` tensors into which the learner draws noise."""
        if self.depth > 1:
            self.noise = {k: torch.cat([one] * self.depth, 1) for k, one in self.noise.items()}

    def load(self, batches: Sequence[Any]) -> None:
        for place, array in enumerate(self._fields):
            array.set(batches[place])
        if self.depth > 1:
            self.cursor.zero_()

    def take(self, state: State) -> Any:
        if self.depth == 1:
            return self._make(*(array.tensor for array in self._fields))
        index = self.cursor.long()
        self.cursor.add_(1)
        for name, queued in self.noise.items():
            state[name].copy_(queued.index_select(1, index).squeeze(1))
        return self._make(*(one.index_select(1, index).squeeze(1) for one in self._batches))
