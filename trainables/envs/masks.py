"""Follows the action masks of a grid of environments."""

from typing import Any

import numpy as np

from trainables.common.data import Array, Spaces, Step
from trainables.common.masks import MaskError, encode_mask
from trainables.envs.base import Envs


class ActionMasks:
    """`[seed, slot, action]` masks, or None throughout if they are off."""

    def __init__(self, envs: Envs, spaces: Spaces | None, strict: bool = True) -> None:
        """Call it right after a reset. `spaces` are those of the learner, if that takes masks.

        Unless `strict`, a mask that cannot be used allows everything.
        """
        self._envs, self._spaces, self._strict = envs, spaces or envs.spaces, strict
        self.current: Array | None = None
        """For the observations to act on."""
        self.successor: Array | None = None
        """For the last step's `successor`."""
        if not (spaces and spaces.masks and spaces.masks.wanted is not False):
            return
        if (given := envs.given_masks()) is None:
            if spaces.masks.wanted:
                self._one(None, idle=False)
            return
        if spaces.masks.wanted or any(one is not None for one in given[..., 0].flat):
            self.current = self._encoded(given[..., 0], self._absent(given[..., 0]))

    def follow(self, step: Step) -> None:
        if self.current is None:
            return
        given, over = self._given(), step.episode_over
        self.current = self.successor = self._encoded(given[..., 0], over & self._envs.spaces.idles)
        if np.count_nonzero(over):
            self.successor = self.current.copy()
            self.successor[over] = self._encoded(given[over, 1], over[over])

    def restore(self, saved: Array | None, restarted: Array) -> None:
        if self.current is not None:
            given = self._given()[..., 0]
            fresh = self._encoded(given, ~restarted | self._absent(given))
            self.current = fresh if saved is None else np.where(restarted[..., None], fresh, saved)

    def _given(self) -> Array:
        given = self._envs.given_masks()
        assert given is not None
        return given

    def _absent(self, given: Array) -> Array:
        """After a reset, the slots of agents who may have yet to arrive."""
        missing = np.reshape([one is None for one in given.flat], given.shape)
        return np.asarray(missing & (self._envs.spaces.agents > 1 and not missing.all()))

    def _encoded(self, given: Array, idle: Array) -> Array:
        pairs = zip(given.flat, idle.flat, strict=True)
        return np.array([self._one(*pair) for pair in pairs]).reshape(*given.shape, -1)

    def _one(self, given: Any, idle: bool) -> Array:
        try:
            return encode_mask(given, self._spaces, acting=not idle)
        except MaskError:
            if self._strict:
                raise
            return np.ones(self._spaces.n_actions, bool)
