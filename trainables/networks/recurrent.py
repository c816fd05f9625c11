"""The recurrent encoder, which reads an episode's latest observations."""

from typing import Any

import torch
from torch import Tensor

from trainables.common.settings import Count, Settings
from trainables.networks.factory import LayerFactory
from trainables.networks.layers import Layer
from trainables.networks.parameters import Parameter, uniform

UPDATE_GATE_BIAS = 2.0  # the untrained state then decays by 12% a step, not by half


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

    def __init__(self, inputs: int, recurrence: Recurrence, factory: LayerFactory) -> None:
        self._length, width = recurrence.length, recurrence.width
        self._gates = [width] * 3
        self.parameters = (
            Parameter((inputs, 3 * width), factory.initializers(inputs, gain=1.0)[0]),
            Parameter((width, 3 * width), factory.initializers(width, gain=1.0)[0]),
            Parameter((1, 3 * width), uniform(0.0)),
        )
        self.extra_multiplications = (self._length - 1) * (inputs + width) * 3 * width

    def __call__(self, x: Tensor, /, *tensors: Tensor) -> Tensor:
        input_weight, state_weight, bias = tensors
        projected = torch.bmm(x, input_weight) + bias
        first, *later = projected.unflatten(1, (-1, self._length)).unbind(2)
        _, keep, new = first.split_with_sizes(self._gates, -1)
        state: Tensor = new.tanh() * (-UPDATE_GATE_BIAS - keep).sigmoid()
        for gates in later:
            reset, keep, new = gates.split_with_sizes(self._gates, -1)
            h_reset, h_keep, h = torch.bmm(state, state_weight).split_with_sizes(self._gates, -1)
            new = torch.addcmul(new, (reset + h_reset).sigmoid(), h).tanh()
            state = torch.addcmul(new, (keep + h_keep + UPDATE_GATE_BIAS).sigmoid(), state - new)
        return state
