"""The most recent transitions of every seed."""

import numpy as np
import torch

from trainables.data import Array, Spaces, Step
from trainables.replay.observations import Frames, Vectors
from trainables.replay.ring import Ring


class Storage:
    """Holds positions `oldest` up to `head`, as `Ring` numbers them.

    Observations, which are nearly all of the bytes, lie on `device` if there is one. The rest stay
    with the host, which decides what to read and so never has to ask the device.
    """

    def __init__(
        self,
        spaces: Spaces,
        grid: tuple[int, int],
        capacity: int,
        device: torch.device | None = None,
    ) -> None:
        self.n_envs = grid[1]
        self._length = -(-capacity // self.n_envs)
        self.capacity = self._length * self.n_envs
        self._time = 0
        self.seen = _observation_store(spaces)(spaces, grid, self._length, device)
        if spaces.discrete:
            self.actions = Ring(grid, self._length, (), np.int64)
        else:
            self.actions = Ring(grid, self._length, (spaces.n_actions,), np.float32)
        self.rewards = Ring(grid, self._length, (), np.float32)
        self.continues = Ring(grid, self._length, (), bool)  # there is value beyond this step
        self.ends = Ring(grid, self._length, (), bool)  # the next step is no sequel to this one

    @staticmethod
    def bytes_per_step(spaces: Spaces) -> int:
        action = 8 if spaces.discrete else 4 * spaces.n_actions
        return _observation_store(spaces).bytes_per_step(spaces) + action + 6

    @property
    def oldest(self) -> int:
        return max(0, self._time - self._length) * self.n_envs

    @property
    def head(self) -> int:
        return self._time * self.n_envs

    def add(self, observation: Array, action: Array, step: Step) -> None:
        time = self._time
        self.seen.write(time, observation, step)
        self.actions.write(time, action)
        self.rewards.write(time, step.learning_reward)
        self.continues.write(time, ~step.terminal)
        self.ends.write(time, step.terminal | step.ended)
        self._time += 1


def _observation_store(spaces: Spaces) -> type[Frames] | type[Vectors]:
    return Frames if spaces.pixels else Vectors
