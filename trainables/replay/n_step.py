"""Turns stored steps into n-step transitions."""

from typing import Any

import numpy as np

from trainables.data import Array, Batch
from trainables.replay.storage import Storage


class NStep:
    """Sums up to `n` rewards, stopping early at an episode's end and at the newest step."""

    def __init__(self, n: int, gamma: float) -> None:
        self._offsets = np.arange(n)
        self._powers = (gamma ** np.arange(n + 1.0)).astype(np.float32)

    def transitions(self, storage: Storage, positions: Array, weight: Array) -> Batch[Any]:
        rows = storage.rewards.rows(positions)
        if len(self._offsets) == 1:
            last, last_rows, reward = positions, rows, storage.rewards.take(rows)
            discount = self._powers[1] * storage.continues.take(rows)
        else:
            window = positions[..., None] + self._offsets * storage.n_envs
            window_rows = storage.rewards.rows(window)
            stops = storage.ends.take(window_rows) | (window + storage.n_envs >= storage.head)
            stops[..., -1] = True
            reach = stops.argmax(-1)
            discounts = self._powers[:-1] * (self._offsets <= reach[..., None])
            reward = (storage.rewards.take(window_rows) * discounts).sum(-1)
            last = positions + reach * storage.n_envs
            last_rows = storage.rewards.rows(last)
            discount = self._powers[reach + 1] * storage.continues.take(last_rows)
        return Batch(
            observation=storage.seen.observations(positions, rows),
            action=storage.actions.take(rows),
            reward=reward,
            discount=discount,
            successor=storage.seen.successors(last, last_rows),
            weight=weight,
        )
