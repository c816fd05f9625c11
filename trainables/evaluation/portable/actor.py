"""`Policy.__call__` for batches, in tensor operations only, so that it can be traced.

It uses the learner's scaling and network, and reimplements the NumPy code before and after them.
"""

from typing import Any

import gymnasium as gym
import numpy as np
import torch
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete
from torch import Tensor

from trainables.algorithms import ALGORITHMS
from trainables.common.data import Array
from trainables.envs.spaces.images import image_layout
from trainables.envs.spaces.nested import Place, leaves
from trainables.envs.wrappers import normalizers
from trainables.policy import Policy


class NotExportable(ValueError):
    """The message completes "it cannot be written as ONNX, because"."""


class Actor(torch.nn.Module):
    """Maps an observation's parts, any memory and any mask, to the action and the next memory."""

    def __init__(self, policy: Policy, masked: bool = False) -> None:
        super().__init__()
        if policy.learner is None or policy.config.algorithm not in ALGORITHMS:
            raise NotExportable(
                f"{policy.config.algorithm} is your own code, and only {', '.join(ALGORITHMS)} "
                "can be traced. Use tuner.load_policy"
            )
        self._policy, self._learner = policy, policy.learner
        self.extractor: str | None = policy.learner.params.features_extractor_class
        self.mask_layout = policy.interface.spaces.masks if masked else None
        self.parts = dict(leaves(policy.spaces[0]))
        for place, part in self.parts.items():
            if not isinstance(part, Box | Discrete | MultiDiscrete | MultiBinary):
                raise NotExportable(
                    f"'{name_of(place)}' is a {type(part).__name__}, and a model takes only arrays "
                    "of numbers. Train with a wrapper that makes it one, or use tuner.load_policy"
                )
        self._last = [
            torch.tensor(rows)
            for name in ("mean", "std")
            if (rows := policy.statistics.get(f"{normalizers.LAST}.{name}")) is not None
        ]
        self.frozen = {
            name: rows[0].tolist()
            for name, rows in policy.statistics.items()
            if not (self._last and name.startswith((normalizers.LAST, f"{normalizers.PREFIX}0.")))
        }
        """The statistics of each `NormalizeObservation` that comes before the model's inputs."""
        self.memory_length = max(self._learner.params.sequence_length - 1, 0)
        """How many earlier observations a recurrent network reads."""

    def initial_memory(self, batch: int) -> Array:
        spaces = self._policy.interface.spaces
        return np.zeros((batch, self.memory_length, *spaces.observation_shape), spaces.dtype)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        mask, inputs = (inputs[-1], inputs[:-1]) if self.mask_layout else (None, inputs)
        seen = self._encoded(dict(zip(self.parts, inputs, strict=False)))
        if self._last:
            seen = (seen - self._last[0]) / self._last[1]
        if self._learner.params.sequence_length:
            seen = torch.cat([*inputs[len(self.parts) :], seen.unsqueeze(1)], 1)
        scaled = self._learner.inputs(self._learner.state, seen.unsqueeze(0))
        outputs = self._learner.policy(scaled)[0]
        spaces = self._policy.interface.spaces
        if mask is not None and self.mask_layout:
            if columns := self.mask_layout.columns:
                mask = mask.index_select(1, torch.tensor(columns))
            outputs = torch.where(mask, outputs[:, -spaces.n_actions :], -torch.inf)
        action = (
            self._discrete_action(outputs) if spaces.discrete else self._continuous_action(outputs)
        )
        return (action, seen[:, 1:]) if self.memory_length else (action,)

    def _encoded(self, given: dict[Place, Tensor]) -> Tensor:
        """Encodes as the policy does: the images, channels first, and then the other parts."""
        encoder, spaces = self._policy.interface.observations, self._policy.interface.spaces
        plain = list(encoder.starts or ()) if spaces.image else list(given)
        images = [_channels_first(self.parts[at], x) for at, x in given.items() if at not in plain]
        if spaces.pixels:
            return torch.cat(images, 1)
        features = [_flattened(self.parts[at], given[at]) for at in plain]
        return torch.cat([*(image.flatten(1).float() for image in images), *features], 1)

    def _discrete_action(self, outputs: Tensor) -> Tensor:
        actions, space = self._policy.interface.actions, self._policy.spaces[1]
        # A dueling head's value comes first, and is the same for every action.
        advantages = outputs[:, outputs.shape[1] - actions.size :]
        if not actions.branches:
            table = np.array([actions.decode(index) for index in range(actions.size)], space.dtype)
            return torch.from_numpy(table).index_select(0, advantages.argmax(1))
        heads = advantages.split(list(actions.branches), 1)
        chosen = torch.stack([head.argmax(1) for head in heads], 1)
        firsts = torch.from_numpy(actions.decode(np.zeros(len(heads), int)))
        return (chosen.reshape(-1, *firsts.shape) + firsts.long()).to(firsts.dtype)

    def _continuous_action(self, outputs: Tensor) -> Tensor:
        actions = self._policy.interface.actions
        low, middle, high = (
            torch.from_numpy(actions.decode(np.full(actions.size, at))) for at in (-1.0, 0.0, 1.0)
        )
        share = self._learner.bounded(outputs).reshape(-1, *low.shape).to(low.dtype)
        return (middle + (high / 2 - low / 2) * share).maximum(low).minimum(high)


def name_of(place: Place) -> str:
    """Inputs are named by a `Dict`'s keys, so that an observation can be passed as it is."""
    named = place if place and isinstance(place[0], str) else ("observation", *place)
    return ".".join(map(str, named))


def _channels_first(space: gym.Space[Any], image: Tensor) -> Tensor:
    layout, shape = image_layout(space), space.shape or ()
    assert layout is not None
    if len(shape) > 2 and shape[-1] < shape[-3]:
        image = image.movedim(-1, -3)
    return image.reshape(-1, *layout.shape)


def _flattened(space: gym.Space[Any], values: Tensor) -> Tensor:
    """As `gymnasium.spaces.flatten`."""
    values = values.reshape(-1, int(np.prod(space.shape or ())))
    if not isinstance(space, Discrete | MultiDiscrete):
        return values.float()
    sizes = np.ravel(space.n if isinstance(space, Discrete) else space.nvec)
    columns = np.repeat(np.arange(len(sizes)), sizes)
    codes = np.concatenate([np.arange(size) for size in sizes]) + np.ravel(space.start)[columns]
    repeated = values.long().index_select(1, torch.from_numpy(columns))
    return (repeated == torch.from_numpy(codes)).float()
