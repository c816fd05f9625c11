"""Every finished episode's return, and the averages made from them."""

import math
from typing import Any

import numpy as np

from trainables.common.data import Array, Games, Step
from trainables.common.episode_metrics import EpisodeMetrics

WINDOWS = (10, 100)


class Episodes:
    def __init__(self, grid: tuple[int, int]) -> None:
        self.returns: list[list[float]] = [[] for _ in range(grid[0])]
        self.end_steps: list[list[int]] = [[] for _ in range(grid[0])]
        self._running = np.zeros(grid)
        self._best = [dict.fromkeys(WINDOWS, -math.inf) for _ in range(grid[0])]
        self._finite = True
        self.own = EpisodeMetrics(None)
        """The study's own metrics. A training that has any replaces this."""

    def add(self, step: Games | Step, steps: int) -> None:
        self._running = self._running + step.reward  # in place, NumPy takes twice as long
        if self.own.keys:
            self.own.add_step(step)
        if not (step.may_end and np.count_nonzero(step.episode_over)):
            return
        seeds, envs = step.episode_over.nonzero()
        for seed, env in zip(seeds.tolist(), envs.tolist(), strict=True):
            self.add_return(seed, float(self._running[seed, env]), steps)
            self._running[seed, env] = 0.0
            self.own.end_episode((seed, env))

    def add_return(self, seed: int, total: float, steps: int) -> None:
        if not math.isfinite(total):
            self._finite = False
            return
        returns, best = self.returns[seed], self._best[seed]
        returns.append(total)
        self.end_steps[seed].append(steps)
        for window in WINDOWS:
            if len(returns) >= window:  # or one lucky first episode would stand as the best
                best[window] = max(best[window], _mean(returns[-window:]))

    def abandon(self, where: Array) -> None:
        """Discards the running returns of episodes that will never end."""
        self._running[where] = 0.0
        for copy in np.argwhere(where).tolist():
            self.own.take_episode(tuple(copy))

    def state_dict(self) -> dict[str, Any]:
        return {
            "returns": [np.array(row) for row in self.returns],
            "end_steps": [np.array(row, np.int64) for row in self.end_steps],
            "running": self._running,
            "best": [list(row.values()) for row in self._best],
        } | ({"own": self.own.state_dict()} if self.own.keys else {})

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self.returns = [row.tolist() for row in saved["returns"]]
        self.end_steps = [row.tolist() for row in saved["end_steps"]]
        self._running = saved["running"]
        if self.own.keys:
            self.own.load_state_dict(saved["own"])
        self._best = [dict(zip(WINDOWS, row, strict=True)) for row in saved["best"]]

    def is_finite(self) -> bool:
        return self._finite and bool(np.isfinite(self._running).all())

    def averages(self, seed: int) -> dict[str, float | None]:
        """The `seed`-th seed's last-10 and last-100 averages, their bests, and its own metrics."""
        returns, averages = self.returns[seed], {}
        for window in WINDOWS:
            last = _mean(returns[-window:]) if returns else None
            averages[f"last_{window}_average_returns"] = last
            best = self._best[seed][window] if len(returns) >= window else last
            averages[f"best_last_{window}_average_returns"] = best
        return averages | self.own.recent_means(seed)


def _mean(values: list[float]) -> float:
    return sum(values) / len(values)
