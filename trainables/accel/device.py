"""Copies arrays to a device asynchronously, and decides whether replay fits there."""

import numpy as np
import torch
from torch import Tensor

from trainables.accel.gpus import CONTEXT_BYTES
from trainables.common.data import Array

SHARE_OF_FREE = 0.5  # if a trial has no stated share, this leaves room for later trials
REPLAY_SHARE = 0.75  # of a trial's share of the GPU. The rest is for networks and batches


def upload(values: Array, device: torch.device) -> Tensor:
    return _pinned(values, device).to(device, non_blocking=True)


def _pinned(values: Array, device: torch.device) -> Tensor:
    """For a GPU, copies into pinned memory, which PyTorch keeps until the GPU has read it."""
    tensor = torch.from_numpy(np.ascontiguousarray(values))
    return tensor.pin_memory() if device.type == "cuda" else tensor


class DeviceArray:
    """A tensor at a fixed address that arrays are copied into.

    Compiled code reads fixed addresses. Also, the last bits of a BLAS result can depend on its
    inputs' alignment, which PyTorch guarantees and NumPy does not.
    """

    def __init__(self, like: Array | Tensor, device: torch.device) -> None:
        dtype = like.dtype if isinstance(like, Tensor) else torch.from_numpy(like).dtype
        self.tensor = torch.zeros(like.shape, dtype=dtype, device=device)
        self._view = self.tensor.numpy() if device.type == "cpu" else None

    def set(self, values: Array | Tensor) -> None:
        if type(values) is Tensor:  # `isinstance` is slow with Tensor's metaclass
            self.tensor.copy_(values)
        elif self._view is not None:
            self._view[...] = values
        else:
            self.tensor.copy_(_pinned(np.asarray(values), self.tensor.device), non_blocking=True)

    def get(self) -> Array:
        """The result is valid until the tensor changes. On a GPU this synchronises."""
        return self.tensor.cpu().numpy() if self._view is None else self._view


def has_room_for_replay(device: torch.device, size: int, share: float | None) -> bool:
    """Whether `size` bytes fit in this trial's `share` of a GPU, and in its free memory.

    What the process holds already counts, such as the replay of the trial's other tasks and seeds.
    """
    if device.type != "cuda":
        return False
    free, total = torch.cuda.mem_get_info(device)
    held = torch.cuda.memory_allocated(device)
    if not share:
        return held + size <= SHARE_OF_FREE * (held + free)
    return held + size <= REPLAY_SHARE * min(held + free, total * share - CONTEXT_BYTES)


def card_bytes(learner_bytes: int) -> int:
    """The share of a card in which a learner has room beside any replay that is put there."""
    return CONTEXT_BYTES + round(learner_bytes / (1 - REPLAY_SHARE))
