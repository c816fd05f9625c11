"""Transitions for a recurrent network: each observation comes with those before it."""

from typing import Any

import numpy as np

from trainables.common.data import AnyBatch, Array
from trainables.replay.n_step import NStep
from trainables.replay.storage import Storage


class Windows:
    """Observations become `[seed, batch, length, ...]`, with zeros before their episode."""

    def __init__(self, returns: NStep, length: int) -> None:
        self._returns, self._ages = returns, np.arange(length - 1)

    def transitions(self, storage: Storage, positions: Array, weight: Array) -> AnyBatch[Any]:
        batch, last = self._returns.with_last_positions(storage, positions, weight)
        # A successor belongs to its step's episode, even where that step was the last.
        previous = positions - storage.n_envs
        return batch._replace(
            observation=self._with_history(storage, previous, batch.observation, 0),
            successor=self._with_history(storage, last, batch.successor, 1),
        )

    def _with_history(self, storage: Storage, newest: Array, current: Array, sure: int) -> Array:
        """Prepends the steps up to `newest`. The last `sure` belong to the same episode."""
        earlier = newest[..., None] - self._ages * storage.n_envs
        gone = earlier < storage.oldest
        earlier = np.maximum(earlier, storage.oldest)
        rows = storage.ends.rows(earlier)
        breaks = gone | (storage.ends.take(rows) & (self._ages >= sure))
        flat = (len(newest), -1)
        past = storage.observation_store.observations(earlier.reshape(flat), rows.reshape(flat))
        past = past.reshape(*earlier.shape, *current.shape[2:])
        past[np.logical_or.accumulate(breaks, -1)] = 0
        return np.concatenate([past[:, :, ::-1], current[:, :, None]], 2)
