"""Stores for observations: vectors as they come, and images one frame at a time.

Each is read by `positions`, and by the `rows` that those have in a ring of the storage's length.
"""

import math
from collections import OrderedDict
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from trainables.common.data import Array, Spaces, Step
from trainables.replay.ring import DeviceRing, Ring


class Vectors:
    """Keeps each observation beside its successor."""

    def __init__(
        self, spaces: Spaces, grid: tuple[int, int], length: int, device: torch.device | None
    ) -> None:
        ring, shape = DeviceRing if device else Ring, spaces.observation_shape
        self._observations = ring(grid, length, shape, np.float32, device)
        self._successors = ring(grid, length, shape, np.float32, device)
        self.rings = {"observations": self._observations, "successors": self._successors}

    @staticmethod
    def bytes_per_step(spaces: Spaces) -> int:
        return 2 * 4 * spaces.observation_shape[0]

    def write(self, time: int, observation: Array, step: Step) -> None:
        self._observations.write(time, observation)
        self._successors.write(time, step.successor)

    def observations(self, positions: Array, rows: Array) -> Any:
        return self._observations.take(rows)

    def successors(self, positions: Array, rows: Array) -> Any:
        return self._successors.take(rows)

    def truncate(self, time: int, where: Array, last: Array, first: Array) -> None:
        """Each step has its own successor already."""

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        """The rings hold all of the state."""


class Frames:
    """Keeps each frame once, as uint8, and stacks frames again when they are read.

    A step's successor is the next step's observation, except at an episode's end. After a time
    limit the true last frame is kept aside; after a terminal step it is never needed.
    """

    def __init__(
        self, spaces: Spaces, grid: tuple[int, int], length: int, device: torch.device | None
    ) -> None:
        channels, *screen = self._shape = spaces.observation_shape
        self._stack = spaces.frame_stack
        self._channels = channels // self._stack
        self._length, self._n_envs = length, grid[1]
        # The extra steps hold the oldest observation's history and the newest one's successor.
        ring, frame = DeviceRing if device else Ring, (self._channels, *screen)
        self._frames = ring(grid, length + self._stack, frame, np.uint8, device)
        self._history = Ring(grid, length, (), np.int16)  # earlier frames of the same episode
        self._next_history = np.zeros(grid, np.int16)
        self._truncated = Ring(grid, length, (), bool)
        self._last_frames: OrderedDict[tuple[int, int], Array] = OrderedDict()
        self._ages = np.arange(self._stack)[::-1]
        self._newest = np.s_[..., -self._channels :, :, :]
        self.rings = {"frames": self._frames, "history": self._history, "cut": self._truncated}

    @staticmethod
    def bytes_per_step(spaces: Spaces) -> int:
        return int(np.prod(spaces.observation_shape)) // spaces.frame_stack + 3

    def write(self, time: int, observation: Array, step: Step) -> None:
        newest = self._newest
        if time == 0:
            self._frames.write(0, observation[newest])
        self._frames.write(time + 1, step.observation[newest])
        self._history.write(time, self._next_history)
        self._next_history = np.minimum(self._next_history + 1, self._stack) * ~step.episode_over

        truncated = step.episode_over & ~step.terminal
        self._truncated.write(time, truncated)
        self._keep_last_frames(time, truncated, step.successor)
        oldest = (time + 1 - self._length) * self._n_envs
        while self._last_frames and next(iter(self._last_frames))[1] < oldest:
            self._last_frames.popitem(last=False)

    def observations(self, positions: Array, rows: Array) -> Any:
        return self._stacked(positions, self._history.take(rows))

    def successors(self, positions: Array, rows: Array) -> Any:
        stacks = self._stacked(positions + self._n_envs, self._history.take(rows) + 1)
        for seed, i in zip(*self._truncated.take(rows).nonzero(), strict=True):
            last = self._last_frames[seed, positions[seed, i]]
            stacks[seed, i, -self._channels :] = self._frames.to_device(last)
        return stacks

    def truncate(self, time: int, where: Array, last: Array, first: Array) -> None:
        """Ends the episodes `where` on `last` at step `time`, and begins the next on `first`."""
        in_progress = where & (self._next_history > 0)  # the others had only just begun
        self._frames.write(time + 1, first[self._newest])
        self._next_history = self._next_history * ~where
        self._truncated.write(time, self._truncated.span(time, time + 1)[:, 0] | in_progress)
        self._keep_last_frames(time, in_progress, last)

    def state_dict(self) -> dict[str, Any]:
        return {
            "next_history": self._next_history,
            "last_places": list(self._last_frames),
            "last_frames": np.array(list(self._last_frames.values())),
        }

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self._next_history = saved["next_history"]
        places = ((seed, position) for seed, position in saved["last_places"])
        self._last_frames = OrderedDict(zip(places, saved["last_frames"], strict=True))

    def _keep_last_frames(self, time: int, where: Array, images: Array) -> None:
        for seed, env in zip(*where.nonzero(), strict=True):
            position = time * self._n_envs + int(env)
            self._last_frames[int(seed), position] = images[seed, env][self._newest].copy()

    def _stacked(self, positions: Array, history: Array) -> Any:
        rows = self._frames.rows(positions[..., None] - self._ages * self._n_envs)
        rows[self._ages > history[..., None]] = self._frames.blank_row
        return self._frames.take(rows).reshape(*positions.shape, *self._shape)


class ImageVectors(Frames):
    """Keeps the image that each vector begins with as frames, and the rest as `Vectors`."""

    def __init__(
        self, spaces: Spaces, grid: tuple[int, int], length: int, device: torch.device | None
    ) -> None:
        image, rest = self._split(spaces)
        super().__init__(image, grid, length, device)
        self._vectors = Vectors(rest, grid, length, device)
        self._spaces, self._size = spaces, math.prod(spaces.inset)
        self.rings |= self._vectors.rings

    @staticmethod
    def _split(spaces: Spaces) -> tuple[Spaces, Spaces]:
        rest = (spaces.observation_shape[0] - math.prod(spaces.inset),)
        image = replace(spaces, observation_shape=spaces.inset)
        return image, replace(spaces, observation_shape=rest)

    @staticmethod
    def bytes_per_step(spaces: Spaces) -> int:
        image, rest = ImageVectors._split(spaces)
        return Frames.bytes_per_step(image) + Vectors.bytes_per_step(rest)

    def write(self, time: int, observation: Array, step: Step) -> None:
        following, successor = self._image(step.observation), self._image(step.successor)
        # Under another goal a terminal step may not be terminal, so its last frame is kept too.
        terminal = step.terminal & (self._spaces.goal is None)
        images = step._replace(observation=following, successor=successor, terminal=terminal)
        super().write(time, self._image(observation), images)
        rest = np.s_[..., self._size :]
        self._vectors.write(time, observation[rest], step._replace(successor=step.successor[rest]))

    def observations(self, positions: Array, rows: Array) -> Any:
        rest = self._vectors.observations(positions, rows)
        return _joined(super().observations(positions, rows), rest)

    def successors(self, positions: Array, rows: Array) -> Any:
        rest = self._vectors.successors(positions, rows)
        return _joined(super().successors(positions, rows), rest)

    def truncate(self, time: int, where: Array, last: Array, first: Array) -> None:
        super().truncate(time, where, self._image(last), self._image(first))

    def _image(self, vectors: Array) -> Array:
        image = vectors[..., : self._size].astype(np.uint8)
        return image.reshape(*vectors.shape[:2], *self._spaces.inset)


def _joined(images: Any, rest: Any) -> Any:
    parts = [images.reshape(*rest.shape[:2], -1), rest]
    return torch.cat(parts, -1) if isinstance(rest, torch.Tensor) else np.concatenate(parts, -1)
