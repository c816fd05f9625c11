"""What the off-policy and the on-policy loop share: environments, episodes and resuming."""

from abc import ABC, abstractmethod
from typing import Any, Generic, TypeVar

import numpy as np

from trainables.algorithms.base import Learner
from trainables.common.data import Array
from trainables.common.episodes import Episodes
from trainables.envs.base import Envs
from trainables.envs.masks import ActionMasks

L = TypeVar("L", bound=Learner[Any])


class BaseLoop(ABC, Generic[L]):
    mid_round = False
    """Whether a round of updates has begun and is not over."""

    def __init__(self, envs: Envs, learner: L) -> None:
        self.envs, self.learner = envs, learner
        self.observation = envs.reset()
        self.masks = ActionMasks(envs, envs.spaces if learner.takes_masks else None)
        envs.keep_history()
        n_seeds, self._slots = self.observation.shape[:2]
        self._n_envs = self._slots // envs.spaces.agents
        self.episodes = Episodes((n_seeds, self._n_envs))
        self.steps = 0

    @abstractmethod
    def step(self) -> None:
        """Does a little work. The loop can be saved between any two calls."""

    @abstractmethod
    def _after_restoring(self, restarted: Array, last: Array) -> None:
        """Ends the episodes of the `restarted` slots, whose observations were `last`."""

    def is_finite(self) -> bool:
        finite = bool(np.isfinite(self.observation).all())
        return finite and self.episodes.is_finite() and self.learner.is_finite()

    def state_dict(self) -> dict[str, Any]:
        return {
            "steps": self.steps,
            "observation": self.observation,
            "mask": self.masks.current,
            "envs": self.envs.state_dict(),
            "episodes": self.episodes.state_dict(),
            "learner": self.learner.state_dict(),
        }

    def load_state_dict(self, saved: dict[str, Any]) -> int:
        """Returns how many environments had to restart their episode."""
        self.steps, self.observation = saved["steps"], saved["observation"]
        self.learner.load_state_dict(saved["learner"])
        self.episodes.load_state_dict(saved["episodes"])
        return self._restore_envs(saved["envs"], saved.get("mask"))

    def rows(self) -> dict[str, Any]:
        """What passes between a run's loop and its pack's. They share environments and replay.

        Each array, tensor or list has a row for each seed. The rest is the same for all of them.
        """
        return {
            "steps": self.steps,
            "observation": self.observation,
            "mask": self.masks.current,
            "learner": {"state": self.learner.state} | self.learner.extra_state(),
        }

    def load_rows(self, rows: dict[str, Any]) -> None:
        self.steps, self.observation = rows["steps"], rows["observation"]
        self.masks.current = rows["mask"]
        self.learner.load_state_dict(rows["learner"])

    def reopen(self) -> None:
        """Rebuilds environments that were closed so that another copy could open."""
        self._restore_envs(self.envs.state_dict(), self.masks.current)

    def _restore_envs(self, saved: dict[str, Any], mask: Array | None) -> int:
        last = self.observation
        self.observation, restarted = self.envs.load_state_dict(saved, last)
        self.masks.restore(mask, restarted)
        envs = restarted[:, :: self.envs.spaces.agents]
        self.episodes.abandon(envs)
        self._after_restoring(restarted, last)
        return int(envs.sum())
