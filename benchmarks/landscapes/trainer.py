"""A user's trainer and environment that replay a table, for a study that really runs."""

from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from benchmarks.landscapes.landscape import load_landscape
from trainables.common.data import Array
from trainables.common.episodes import WINDOWS
from trainables.policy.trainer import TrainerTask

EPISODES_PER_VALUE = WINDOWS[0]  # so that the default objective is the latest value
MAX_RETURN = 2.0**30  # a power of two, so that scaling an action rounds nothing


class Echo(gym.Env[Array, Array]):
    """An episode is one step, whose reward is the action."""

    observation_space = gym.spaces.Box(0, 1, (1,))
    action_space = gym.spaces.Box(-MAX_RETURN, MAX_RETURN, (1,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Array, Any]:
        super().reset(seed=seed)
        return self.np_random.random(1, np.float32), {}

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        return np.zeros(1, np.float32), float(action[0]), True, False, {}


class TableTrainer:
    """Its training episodes and its evaluations both give the run's latest value."""

    def __init__(self, task: TrainerTask, table: str, **point: float) -> None:
        self._values = load_landscape(Path(table)).run(point, task.seed)
        self._steps, self._all_steps = 0, task.steps

    @property
    def _shown(self) -> int:
        return self._steps * len(self._values) // self._all_steps

    def advance(self, steps: int) -> list[float]:
        before = self._shown
        self._steps += steps
        return [
            one for one in self._values[before : self._shown] for _ in range(EPISODES_PER_VALUE)
        ]

    def act(self, _observation: Array) -> Array:
        if not self._shown:
            raise ValueError("the table has no evaluation this early. Raise eval.every")
        return np.array([self._values[self._shown - 1]], np.float32)

    def save(self, folder: Path) -> None:
        (folder / "steps").write_text(str(self._steps))

    def load(self, folder: Path) -> None:
        self._steps = int((folder / "steps").read_text())
