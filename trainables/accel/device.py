"""Moving arrays to a device without waiting for it, and what a trial may keep there."""

import numpy as np
import torch
from torch import Tensor

from trainables.common.data import Array

SHARE_OF_FREE = 0.5  # where a trial's part is not given, so that those after it find room too
REPLAY_SHARE = 0.75  # of a trial's part of the card. The rest is for networks and batches


def upload(values: Array, device: torch.device) -> Tensor:
    return _sendable(values, device).to(device, non_blocking=True)


def _sendable(values: Array, device: torch.device) -> Tensor:
    """A copy in pinned memory, which PyTorch keeps until the GPU has read it."""
    tensor = torch.from_numpy(np.ascontiguousarray(values))
    return tensor.pin_memory() if device.type == "cuda" else tensor


class DeviceArray:
    """A tensor at a fixed address that arrays are copied into.

    Compiled code reads fixed addresses. And the last bits of a BLAS result can depend on its
    inputs' alignment, which NumPy leaves to chance and PyTorch does not.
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
            self.tensor.copy_(_sendable(np.asarray(values), self.tensor.device), non_blocking=True)

    def get(self) -> Array:
        """Valid until the tensor next changes. On a GPU this waits for all work so far."""
        return self.tensor.cpu().numpy() if self._view is None else self._view


def has_room_for_replay(device: torch.device, size: int, share: float | None) -> bool:
    """Whether `size` bytes fit in this trial's `share` of a GPU, and in what is free of it."""
    if device.type != "cuda":
        return False
    free, total = torch.cuda.mem_get_info(device)
    return size <= (REPLAY_SHARE * min(free, total * share) if share else SHARE_OF_FREE * free)
