"""The random numbers of updates. They are drawn beforehand, since an update may draw none."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch

from trainables.algorithms.optimiser import State
from trainables.common import seeding


class UpdateNoise:
    def __init__(self, seeds: Sequence[int], device: torch.device) -> None:
        self._seeds, self._device = seeds, device
        self.names: list[str] = []

    def room(self, name: str, *shape: int) -> State:
        """An entry of the state that is standard normal afresh at each update, unless empty."""
        if 0 in shape:
            return {}
        self.names.append(name)
        return {name: torch.zeros(len(self._seeds), *shape)}

    def draw(self, noise: State) -> None:
        for tensor in noise.values():
            for seed, generator in enumerate(self._sources):
                tensor[seed].normal_(generator=generator)

    def state_dict(self) -> dict[str, Any]:
        states = [source.get_state().numpy() for source in self._sources] if self.names else []
        return {self._device.type: states}

    def load_state_dict(self, saved: dict[str, Any], updates: int) -> None:
        states = saved.get(self._device.type)
        for index, source in enumerate(self._sources):
            if states:
                source.set_state(torch.from_numpy(states[index]))
            else:  # it has moved between a CPU and a GPU, whose generators differ
                source.manual_seed(seeding.derive(self._seeds[index], "update noise", updates))

    @cached_property
    def _sources(self) -> list[torch.Generator]:
        seeds = (seeding.derive(seed, "update noise") for seed in self._seeds)
        return [torch.Generator(self._device).manual_seed(seed) for seed in seeds]
