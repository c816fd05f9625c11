"""The batches and noise of some updates in a row, on the device before the first of them runs."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from trainables.accel.device import DeviceArray
from trainables.algorithms.optimiser import State
from trainables.common.data import Batch


class Feed:
    """Each `take` moves on by a batch, so updates repeat with no help from Python."""

    def __init__(
        self, like: Batch[Any], batch_size: int, state: State, drawn: Sequence[str]
    ) -> None:
        """`like` has all of the batches along its second axis. `drawn` names noise in `state`."""
        device = state["errors"].device
        self.depth: int = like.reward.shape[1] // batch_size
        self.cursor = torch.zeros(1, device=device)
        self._held = [DeviceArray(field, device) for field in like]
        self._batches = [held.tensor.unflatten(1, (self.depth, -1)) for held in self._held]
        self.noise = {name: state[name].unsqueeze(1) for name in drawn}
        """`[seed, update, ...]`, for the learner to draw into."""
        if self.depth > 1:
            self.noise = {k: torch.cat([one] * self.depth, 1) for k, one in self.noise.items()}

    def load(self, batches: Batch[Any]) -> None:
        for held, field in zip(self._held, batches, strict=True):
            held.set(field)
        if self.depth > 1:
            self.cursor.zero_()

    def take(self, state: State) -> Batch[Tensor]:
        if self.depth == 1:
            return Batch(*(held.tensor for held in self._held))
        index = self.cursor.long()
        self.cursor.add_(1)
        for name, queued in self.noise.items():
            state[name].copy_(queued.index_select(1, index).squeeze(1))
        return Batch(*(queued.index_select(1, index).squeeze(1) for queued in self._batches))
