"""Hindsight replay (Andrychowicz et al. 2017): as if the goal had been one that was reached."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from trainables.common import seeding
from trainables.common.data import Array, Batch, GoalPlaces, GoalRules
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
        self._draws = seeding.Draws([seeding.generator(seed, "hindsight") for seed in seeds])

    def transitions(self, storage: Storage, positions: Array, weight: Array) -> Batch[Any]:
        first, last = self._bounds(storage, positions)
        start = {"future": positions, "final": last, "episode": first}[self._strategy]
        changed, picks = (self._draws.take(positions.shape[1]) for _ in range(2))
        changed, choices = changed < self._share, (last - start) // storage.n_envs + 1
        sources = start + (picks * choices).astype(np.int64) * storage.n_envs
        goals = _successors(storage, sources)[changed][:, self._achieved]

        def judge(window: Array) -> Outcomes:
            return self._outcomes(storage, np.minimum(window, last[..., None]), changed, goals)

        batch, _ = self._returns.reaching(storage, positions, weight, judge)
        batch.observation[changed, self._desired] = goals
        batch.successor[changed, self._desired] = goals
        return batch

    def state_dict(self) -> dict[str, Any]:
        return self._draws.state_dict()

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self._draws.load_state_dict(saved)

    def _outcomes(self, storage: Storage, window: Array, changed: Array, goals: Array) -> Outcomes:
        rewards, continues = stored_outcomes(storage, storage.rewards.rows(window))
        if not len(goals):
            return Outcomes(rewards, continues)
        n, seen = window.shape[-1], _successors(storage, window)[changed]
        seen, goals = seen.reshape(-1, seen.shape[-1]), goals.repeat(n, 0)
        achieved, going_on = seen[:, self._achieved], continues[changed].ravel()
        if (over := ~going_on).any():  # an end that came from reaching the old goal is none now
            going_on[over] = self._rules.terminals(achieved[over], seen[over, self._desired])
        rewards[changed] = self._rules.rewards(achieved, goals).reshape(-1, n)
        continues[changed] = (going_on & ~self._rules.terminals(achieved, goals)).reshape(-1, n)
        return Outcomes(rewards, continues)


def _successors(storage: Storage, positions: Array) -> Array:
    flat = positions.reshape(len(positions), -1)
    seen = storage.seen.successors(flat, storage.rewards.rows(flat))
    return np.asarray(seen).reshape(*positions.shape, -1)
