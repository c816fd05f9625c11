"""A study's own metrics: a value for each episode, from the `info` of its steps."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from trainables.common.data import Array, Games, Step
from trainables.common.info import Readings
from trainables.common.messages import Metrics
from trainables.common.metric_settings import Aggregate, MetricConfig

RECENT = 10  # episodes
Copy = tuple[int, ...]
"""The index of a seed, and of one of its environments."""
Episode = list[float | None]
"""Each metric's value, or None where the episode gave nothing to make one from."""

# A NaN stays in the total, so that it cannot pass for a good episode.
COMBINE: dict[Aggregate, Callable[[float, float], float]] = {
    "sum": lambda total, new: total + new,
    "mean": lambda total, new: total + new,
    "last": lambda _, new: new,
    "min": lambda total, new: new if new < total or math.isnan(new) else total,
    "max": lambda total, new: new if new > total or math.isnan(new) else total,
}


class EpisodeMetrics:
    def __init__(self, metrics: Mapping[str, MetricConfig] | None) -> None:
        self._metrics = metrics or {}
        self.keys = tuple(metric.info for metric in self._metrics.values())
        self._combine = [COMBINE[metric.per_episode] for metric in self._metrics.values()]
        self._running: dict[Copy, list[list[float]]] = {}
        """For each metric, its total so far and the number of values in that."""
        self._recent: dict[int, list[Episode]] = {}

    def add(self, copy: Copy, readings: Readings) -> None:
        for frame in readings:
            for state, combine, value in zip(self._of(copy), self._combine, frame, strict=True):
                if value is not None:
                    state[0] = combine(state[0], value) if state[1] else value
                    state[1] += 1

    def add_step(self, step: Games | Step, where: Array | None = None) -> None:
        """Adds the readings of every copy, or of those that `where` marks."""
        if isinstance(step, Games) and step.readings is not None:
            for copy, readings in np.ndenumerate(step.readings):
                if where is None or where[copy]:
                    self.add(copy, readings)

    def take_episode(self, copy: Copy) -> Episode:
        """The values of the copy's episode so far. Its next readings begin another."""
        states = zip(self._metrics.values(), self._of(copy), strict=True)
        del self._running[copy]
        return [_value(metric.per_episode, *state) for metric, state in states]

    def end_episode(self, copy: Copy) -> None:
        if self.keys:
            recent = [*self._recent.get(copy[0], ()), self.take_episode(copy)]
            self._recent[copy[0]] = recent[-RECENT:]

    def recent_means(self, seed: int) -> Metrics:
        return means_of(self._metrics, self._recent.get(seed, ()))

    def state_dict(self) -> dict[str, Any]:
        running = [[copy, [list(one) for one in states]] for copy, states in self._running.items()]
        return {"running": running, "recent": list(self._recent.items())}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self._running = {tuple(copy): states for copy, states in saved["running"]}
        self._recent = dict(saved["recent"])

    def _of(self, copy: Copy) -> list[list[float]]:
        if copy not in self._running:
            self._running[copy] = [[0.0, 0] for _ in self.keys]
        return self._running[copy]


def means_of(names: Iterable[str], episodes: Sequence[Episode]) -> Metrics:
    """Each over the episodes that have a value for it. A mean that is not finite is None."""
    means: Metrics = {}
    for column, name in enumerate(names):
        values = [value for one in episodes if (value := one[column]) is not None]
        mean = sum(values) / len(values) if values else math.nan
        means[name] = mean if math.isfinite(mean) else None
    return means


def _value(aggregate: Aggregate, total: float, count: float) -> float | None:
    """A key that an episode never gave sums to 0, as for a count of crashes."""
    if not count:
        return 0.0 if aggregate == "sum" else None
    return total / count if aggregate == "mean" else total
