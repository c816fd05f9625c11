"""A policy bound to inputs of one shape, so that it can be compiled."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from trainables.accel.accelerate import Accelerator
from trainables.accel.device import DeviceArray
from trainables.common.data import Array


class BoundPolicy:
    """Its inputs are the observations, and any noise or mask. One that is None must stay so."""

    def __init__(
        self, policy: Callable[..., Tensor], accelerator: Accelerator, *like: Array | None
    ) -> None:
        arrays = [None if one is None else DeviceArray(one, accelerator.device) for one in like]
        self._inputs = [(at, array) for at, array in enumerate(arrays) if array]
        inputs = [array.tensor if array else None for array in arrays]
        output = self._output = DeviceArray(policy(*inputs), accelerator.device)

        def act() -> None:
            output.tensor.copy_(policy(*inputs))

        self.run = accelerator.bind(act, [output.tensor])

    def __call__(self, *inputs: Any) -> Array:
        for at, array in self._inputs:
            array.set(inputs[at])
        self.run(1)
        return self._output.get()
