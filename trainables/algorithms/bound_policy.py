"""A policy bound to inputs of one shape, so that it can be compiled."""

from collections.abc import Callable

from torch import Tensor

from trainables.accel.accelerate import Accelerator
from trainables.accel.device import DeviceArray
from trainables.common.data import Array

Policy = Callable[[Tensor, Tensor | None], Tensor]


class BoundPolicy:
    def __init__(
        self, policy: Policy, accelerator: Accelerator, observation: Array, noise: Array | None
    ) -> None:
        self._observation = DeviceArray(observation, accelerator.device)
        self._noise = None if noise is None else DeviceArray(noise, accelerator.device)
        inputs = (self._observation.tensor, self._noise.tensor if self._noise else None)
        output = self._output = DeviceArray(policy(*inputs), accelerator.device)

        def act() -> None:
            output.tensor.copy_(policy(*inputs))

        self.run = accelerator.bind(act, [output.tensor])

    def __call__(self, observation: Array, noise: Array | None) -> Array:
        self._observation.set(observation)
        if self._noise and noise is not None:
            self._noise.set(noise)
        self.run(1)
        return self._output.get()
