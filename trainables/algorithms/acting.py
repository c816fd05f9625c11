"""A policy bound to inputs of one shape, so that it can be compiled."""

from collections.abc import Callable
from functools import partial

from torch import Tensor

from trainables.accel.accelerate import Accelerator
from trainables.accel.device import DeviceArray
from trainables.common.data import Array

Policy = Callable[[Tensor, Tensor | None], Tensor]


class Acting:
    def __init__(
        self, policy: Policy, accelerator: Accelerator, observation: Array, noise: Array | None
    ) -> None:
        self._seen = DeviceArray(observation, accelerator.device)
        self._noise = None if noise is None else DeviceArray(noise, accelerator.device)
        outputs = partial(policy, self._seen.tensor, self._noise.tensor if self._noise else None)
        given = self._given = DeviceArray(outputs(), accelerator.device)

        def act() -> None:
            given.tensor.copy_(outputs())

        self.run = accelerator.bind(act, [given.tensor])

    def __call__(self, observation: Array, noise: Array | None) -> Array:
        self._seen.set(observation)
        if self._noise and noise is not None:
            self._noise.set(noise)
        self.run(1)
        return self._given.get()
