"""Hindsight replay (Andrychowicz et al. 2017): as if the goal had been one that was reached."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from trainables.common import seeding
from trainables.common.data import AnyBatch, Array, GoalPlaces, GoalRules
from trainables.replay.bounds import EpisodeBounds
from trainables.replay.n_step import NStep, Outcomes, stored_outcomes
from trainables.replay.storage import Storage


class Hindsight:
    """Gives `k` in `k + 1` samples a new goal as they are drawn, so that nothing more is stored."""

    def __init__(
        self,
        returns: NStep,
        seeds: Sequence[int],
        places: GoalPlaces,
        rules: GoalRules,
        strategy: str,
        k: int,
    ) -> None:
        self._returns, self._rules, self._strategy = returns, rules, strategy
        self._achieved = slice(places.achieved, places.achieved + places.size)
        self._desired = slice(places.desired, places.desired + places.size)
        self._share, self._bounds = k / (k + 1), EpisodeBounds()
        self.draws = seeding.Draws([seeding.generator(seed, "hindsight") for seed in seeds])

    def transitions(self, storage: Storage, positions: Array, weight: Array) -> AnyBatch[Any]:
        first, last = self._bounds(storage, positions)
        start = {"future": positions, "final": last, "episode": first}[self._strategy]
        changed, picks = (self.draws.take(positions.shape[1]) for _ in range(2))
        changed, choices = changed < self._share, (last - start) // storage.n_envs + 1
        sources = start + (picks * choices).astype(np.int64) * storage.n_envs
        goals = _successors(storage, sources)[changed][:, self._achieved]

        def outcomes_at(window: Array) -> Outcomes:
            return self._outcomes(storage, np.minimum(window, last[..., None]), changed, goals)

        batch, _ = self._returns.with_last_positions(storage, positions, weight, outcomes_at)
        batch.observation[changed, self._desired] = goals
        batch.successor[changed, self._desired] = goals
        return batch

    def _outcomes(self, storage: Storage, window: Array, changed: Array, goals: Array) -> Outcomes:
        rewards, continues = stored_outcomes(storage, storage.rewards.rows(window))
        if not len(goals):
            return rewards, continues
        n, successors = window.shape[-1], _successors(storage, window)[changed]
        successors, goals = successors.reshape(-1, successors.shape[-1]), goals.repeat(n, 0)
        achieved, continuing = successors[:, self._achieved], continues[changed].ravel()
        if (over := ~continuing).any():  # reaching the old goal no longer ends the episode
            old_goals = successors[over, self._desired]
            continuing[over] = self._rules.terminals(achieved[over], old_goals)
        rewards[changed] = self._rules.rewards(achieved, goals).reshape(-1, n)
        continues[changed] = (continuing & ~self._rules.terminals(achieved, goals)).reshape(-1, n)
        return rewards, continues


def _successors(storage: Storage, positions: Array) -> Array:
    flat = positions.reshape(len(positions), -1)
    successors = storage.observation_store.successors(flat, storage.rewards.rows(flat))
    return np.asarray(successors).reshape(*positions.shape, -1)
