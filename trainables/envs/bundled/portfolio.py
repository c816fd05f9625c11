"""An environment for trading a few assets on a table of prices."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, MultiDiscrete

from trainables.common.data import Array
from trainables.envs.bundled.prices import generated_prices, read_prices

HOLD, BUY, SELL = range(3)


class Portfolio(gym.Env[Array, Array]):
    """Each asset has an equal share of the wealth, which is either in it or in cash.

    The observation is the last `window` changes of each price in per cent, and which assets are
    held. The reward is 100 times the log return.
    """

    def __init__(
        self,
        prices: str | None = None,
        columns: Sequence[str] | None = None,
        span: Sequence[float] = (0.0, 1.0),
        window: int = 5,
        length: int = 100,
        fee: float = 0.001,
    ) -> None:
        if not (len(span) == 2 and 0 <= span[0] < span[1] <= 1):
            raise ValueError("span must be two increasing fractions of the rows, such as [0, 0.8]")
        if min(window, length) < 1 or not 0 <= fee < 1:
            raise ValueError("window and length must be at least 1, and fee from 0 to below 1")
        table = generated_prices() if prices is None else read_prices(Path(prices), columns)
        table = table[round(span[0] * len(table)) : round(span[1] * len(table))]
        if len(table) < window + 2:
            raise ValueError(f"a window of {window} needs {window + 2} rows, not {len(table)}")
        self._changes, assets = table[1:] / table[:-1] - 1, table.shape[1]
        self.fee, self._window = fee, int(window)
        self._max_episode_steps = min(int(length), len(self._changes) - self._window)
        self.observation_space = Box(-np.inf, np.inf, ((self._window + 1) * assets,))
        self.action_space = MultiDiscrete([3] * assets)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Array, Any]:
        super().reset(seed=seed)
        latest = len(self._changes) - self._max_episode_steps
        self._day = int(self.np_random.integers(self._window, latest, endpoint=True))
        self._last_day = self._day + self._max_episode_steps
        self._held = np.zeros(self._changes.shape[1], bool)
        return self._observation(), {}

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        held = np.where(action == HOLD, self._held, action == BUY)
        shares = (1 - self.fee * (held != self._held)) * (1 + held * self._changes[self._day])
        self._held, self._day = held, self._day + 1
        reward = 100 * float(np.log(shares.mean()))
        return self._observation(), reward, False, self._day == self._last_day, {}

    def _observation(self) -> Array:
        recent = 100 * self._changes[self._day - self._window : self._day]
        return np.concatenate([recent.ravel(), self._held], dtype=np.float32)
