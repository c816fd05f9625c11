"""Draws the noise for updates in advance, because a compiled update cannot draw any."""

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

    def allocate(self, name: str, *shape: int) -> State:
        """A state entry that gets new standard normal values for each update. Empty if unneeded."""
        if 0 in shape:
            return {}
        self.names.append(name)
        return {name: torch.zeros(len(self._seeds), *shape)}

    def draw(self, noise: State) -> None:
        for tensor in noise.values():
            for seed, generator in enumerate(self._generators):
                tensor[seed].normal_(generator=generator)

    def state_dict(self) -> dict[str, Any]:
        states = [one.get_state().numpy() for one in self._generators] if self.names else []
        return {self._device.type: states}

    def load_state_dict(self, saved: dict[str, Any], updates: int) -> None:
        states = saved.get(self._device.type)
        for index, generator in enumerate(self._generators):
            if states:
                generator.set_state(torch.from_numpy(states[index]))
            else:  # the run has moved between a CPU and a GPU, whose generators differ
                generator.manual_seed(seeding.derive(self._seeds[index], "update noise", updates))

    @cached_property
    def _generators(self) -> list[torch.Generator]:
        seeds = (seeding.derive(seed, "update noise") for seed in self._seeds)
        return [torch.Generator(self._device).manual_seed(seed) for seed in seeds]
