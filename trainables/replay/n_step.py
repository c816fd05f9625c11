"""Turns stored steps into n-step transitions."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from trainables.common.data import AnyBatch, Array, Batch, MaskedBatch
from trainables.replay.observations import Vectors
from trainables.replay.storage import Storage

Outcomes = tuple[Array, Array]
"""For each step in `[seed, batch, n]` windows, its reward and whether its target bootstraps."""


class NStep:
    """Sums up to `n` rewards, stopping early at an episode's end and at the newest step."""

    def __init__(self, n: int, gammas: Sequence[float]) -> None:
        """`gammas` has each seed's discount."""
        self._offsets = np.arange(n)
        self._powers = np.array([gamma ** np.arange(n + 1.0) for gamma in gammas], np.float32)
        self._gammas = self._powers[:, 1:2]

    def transitions(self, storage: Storage, positions: Array, weight: Array) -> AnyBatch[Any]:
        return self.with_last_positions(storage, positions, weight)[0]

    def compilable(self, storage: Storage) -> Callable[[torch.Tensor], Batch[torch.Tensor]] | None:
        """`transitions` of equal weight from a tensor of rows, if they are plain lookups."""
        vectors = storage.observation_store
        is_plain = isinstance(vectors, Vectors) and not (storage.device or storage.has_masks)
        if len(self._offsets) > 1 or not is_plain:
            return None
        gammas, one = torch.tensor(self._gammas), torch.ones(1)

        def read(rows: torch.Tensor) -> Batch[torch.Tensor]:
            return Batch(
                observation=vectors.rings["observations"].gather(rows),
                action=storage.actions.gather(rows),
                reward=storage.rewards.gather(rows),
                discount=gammas * storage.continues.gather(rows),
                successor=vectors.rings["successors"].gather(rows),
                weight=one.expand(rows.shape),
            )

        return read

    def with_last_positions(
        self,
        storage: Storage,
        positions: Array,
        weight: Array,
        outcomes_at: Callable[[Array], Outcomes] | None = None,
    ) -> tuple[AnyBatch[Any], Array]:
        """The transitions, and the position of each one's last step.

        `outcomes_at`, if given, replaces the stored outcomes for windows of positions.
        """
        rows = storage.rows(positions)
        if len(self._offsets) == 1 and outcomes_at is None:
            last, last_rows, reward = positions, rows, storage.rewards.take(rows)
            discount = self._gammas * storage.continues.take(rows)
        else:
            window = positions[..., None] + self._offsets * storage.n_envs
            window_rows = storage.rewards.rows(window)
            outcomes = outcomes_at(window) if outcomes_at else stored_outcomes(storage, window_rows)
            rewards, continues = outcomes
            stops = storage.ends.take(window_rows) | ~continues
            stops |= window + storage.n_envs >= storage.head
            stops[..., -1] = True
            reach = stops.argmax(-1)
            within = self._offsets <= reach[..., None]
            reward = (rewards * (self._powers[:, None, :-1] * within)).sum(-1)
            last = positions + reach * storage.n_envs
            last_rows = storage.rewards.rows(last)
            discount = np.take_along_axis(self._powers, reach + 1, 1)
            discount *= (continues >= within).all(-1)
        batch = Batch(
            observation=storage.observation_store.observations(positions, rows),
            action=storage.actions.take(rows),
            reward=reward,
            discount=discount,
            successor=storage.observation_store.successors(last, last_rows),
            weight=weight,
        )
        masks = storage.successor_masks(last_rows)
        return batch if masks is None else MaskedBatch(*batch, masks), last


def stored_outcomes(storage: Storage, rows: Array) -> Outcomes:
    return storage.rewards.take(rows), storage.continues.take(rows)
