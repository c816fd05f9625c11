"""Logs the actions since each copy was last in a known state, so that a resume can replay them."""

from collections import deque
from typing import Any

import numpy as np

from trainables.common.data import Array

MAX_STEPS = 100_000  # a longer episode would take too long to replay


class ActionLog:
    def __init__(self, grid: tuple[int, ...]) -> None:
        self._actions: deque[Array] = deque(maxlen=MAX_STEPS)
        self._time = 0
        self._began = np.zeros(grid, np.int64)

    @property
    def ages(self) -> Array:
        """The number of steps that each copy has taken since its `begin`."""
        return self._time - self._began

    def add(self, actions: Array) -> None:
        self._actions.append(actions)
        self._time += 1

    def begin(self, where: Any) -> None:
        self._began[where] = self._time
        for _ in range(len(self._actions) - (self._time - int(self._began.min()))):
            self._actions.popleft()

    def last(self, count: int) -> list[Array] | None:
        """The latest `count` actions, or None if the log does not reach back that far."""
        length = len(self._actions)
        return list(self._actions)[length - count :] if count <= length else None

    def state_dict(self) -> dict[str, Any]:
        return {"ages": self.ages, "actions": np.array(self._actions)}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self._time, self._began = 0, -saved["ages"]
        self._actions = deque(saved["actions"], MAX_STEPS)
