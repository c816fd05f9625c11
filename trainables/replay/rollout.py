"""The steps since an on-policy learner's last round of updates, and their advantages."""

import math
from typing import Any

import numpy as np

from trainables.common.data import Array, Rollout, Sampled, Spaces, Step


class RolloutBuffer:
    """Every array is `[step, seed, slot, ...]`. `gamma` and `gae_lambda` are `[seed, 1]`."""

    def __init__(
        self,
        spaces: Spaces,
        shape: tuple[int, int, int],
        normalized: bool,
        gamma: Array,
        gae_lambda: Array,
    ) -> None:
        """`normalized` observations are floats, even if they are images."""
        self.length, self.time = shape[0], 0
        self._gamma, self._gae_lambda = gamma, gae_lambda
        kind = np.float32 if normalized else spaces.dtype
        self._observations = np.zeros((*shape, *spaces.observation_shape), kind)
        self._actions = np.zeros((*shape, math.prod(spaces.action_shape)), np.float32)
        self._log_probs, self._values, self._rewards, self._advantages = (
            np.zeros(shape, np.float32) for _ in range(4)
        )
        self._ends, self._live = np.zeros(shape, bool), np.ones(shape, bool)
        self._masks: Array | None = None
        self._saved = [self._observations, self._actions, self._log_probs, self._values]
        self._saved += [self._rewards, self._ends, self._live]

    @staticmethod
    def bytes_per_step(spaces: Spaces, normalized: bool) -> int:
        item = 1 if spaces.pixels and not normalized else 4
        numbers = 16  # the other fields, the order of an epoch, and temporaries
        observation = item * math.prod(spaces.observation_shape)
        masks = spaces.n_actions if spaces.masks else 0  # in case the environment gives them
        return observation + masks + 4 * (math.prod(spaces.action_shape) + numbers)

    def keep_masks(self, n_actions: int) -> None:
        self._masks = np.ones((*self._live.shape, n_actions), bool)
        self._saved.append(self._masks)

    def add(
        self,
        observation: Array,
        sampled: Sampled,
        reward: Array,
        step: Step,
        mask: Array | None = None,
    ) -> None:
        time = self.time
        if self._masks is not None:
            self._masks[time] = mask
        self._observations[time] = observation
        self._actions[time], self._log_probs[time], self._values[time] = sampled
        self._rewards[time] = reward
        np.logical_or(step.terminal, step.episode_over, self._ends[time])
        if step.live is not None:
            self._live[time] = step.live
        self.time += 1

    @property
    def ongoing(self) -> Array:
        """The slots whose newest step would be followed by another of its episode."""
        return np.asarray(~self._ends[self.time - 1])

    def truncate(self, where: Array, values: Array) -> None:
        """Ends episodes at the newest step, with `values` for the rewards that would follow."""
        newest = self.time - 1
        self._rewards[newest] += np.where(where, self._gamma * values, 0)
        self._ends[newest] |= where

    def rollout(self) -> Rollout[Array]:
        """With generalised advantage estimates (Schulman et al. 2016). None may be `ongoing`."""
        filled = np.s_[: self.time]
        values, advantages = self._values[filled], self._advantages[filled]
        discounts = self._gamma * ~self._ends[filled]
        with np.errstate(invalid="ignore", over="ignore"):  # the trial ends as diverged
            np.subtract(self._rewards[filled], values, advantages)
            advantages[:-1] += discounts[:-1] * values[1:]
            decays, later = discounts * self._gae_lambda, advantages[-1]
            for now, decay in zip(advantages[-2::-1], decays[-2::-1], strict=True):
                now += decay * later
                later = now
        live = self._live & (np.arange(self.length) < self.time)[:, None, None]
        fields = self._observations, self._actions, self._log_probs, self._values, self._advantages
        return Rollout(*fields, live, self._masks)

    def state_dict(self) -> dict[str, Any]:
        return {"time": self.time, "fields": [field[: self.time] for field in self._saved]}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self.time = saved["time"]
        for field, values in zip(self._saved, saved["fields"], strict=True):
            field[: self.time] = values
