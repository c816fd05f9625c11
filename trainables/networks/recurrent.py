"""The encoder of an episode's latest observations."""

from typing import Any

import torch
from torch import Tensor

from trainables.common.settings import Count, Settings
from trainables.networks.layers import Layer
from trainables.networks.parameters import Parameter, uniform
from trainables.networks.parts import Parts

KEEPING = 2.0  # the update gate's first bias: a memory then loses 12% a step, and not half


class Recurrence(Settings):
    length: Count = 8
    width: Count = 64

    @classmethod
    def _expand(cls, data: Any) -> Any:
        if isinstance(data, str):
            raise ValueError("takes no name: the memory is a GRU. Write true, or {length: 8}")
        return data


class GRU(Layer):
    """From `[seed, batch * length, input]`, oldest first, to the last state (Cho et al. 2014)."""

    def __init__(self, inputs: int, recurrence: Recurrence, parts: Parts) -> None:
        self._length, width = recurrence.length, recurrence.width
        self._gates = [width] * 3
        self.parameters = (
            Parameter((inputs, 3 * width), parts.starts(inputs, gain=1.0)[0]),
            Parameter((width, 3 * width), parts.starts(width, gain=1.0)[0]),
            Parameter((1, 3 * width), uniform(0.0)),
        )
        self.reuses = (self._length - 1) * (inputs + width) * 3 * width

    def __call__(self, x: Tensor, /, *tensors: Tensor) -> Tensor:
        of_input, of_state, bias = tensors
        first, *later = (torch.bmm(x, of_input) + bias).unflatten(1, (-1, self._length)).unbind(2)
        _, keep, new = first.split_with_sizes(self._gates, -1)
        state: Tensor = new.tanh() * (-KEEPING - keep).sigmoid()
        for given in later:
            reset, keep, new = given.split_with_sizes(self._gates, -1)
            own_reset, own_keep, own = torch.bmm(state, of_state).split_with_sizes(self._gates, -1)
            new = torch.addcmul(new, (reset + own_reset).sigmoid(), own).tanh()
            state = torch.addcmul(new, (keep + own_keep + KEEPING).sigmoid(), state - new)
        return state
