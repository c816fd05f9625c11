"""Plays one copy of an environment at random, as training would, and keeps a trace of it."""

import gc
import math
import pickle
import random
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from trainables.common.data import Array, Spaces, Step, random_actions
from trainables.envs.base import Envs
from trainables.envs.state import global_random

MAX_TRACED_STEPS = 300
TRACED_SECONDS = 0.25
GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)


class NotFinite(Exception):
    """Its arguments are the entry of the flat observation, and the value there."""


class _Dice(np.random.Generator):
    """Of a type of its own, so that it is not taken for one of the environment's generators."""


@dataclass
class Play:
    """Every play takes the same actions."""

    trace: list[tuple[float, float, bool]] = field(default_factory=list)
    """For the reset and the first steps: a digest of the observation, the reward, and any end."""
    vectors: list[Array] = field(default_factory=list)
    """The traced observations of the first lane, unless they are images."""
    steps: int = 0
    returns: list[float] = field(default_factory=list)
    tells_of_success: bool = False

    def begin(self, envs: Envs, steps: int = MAX_TRACED_STEPS) -> None:
        self._envs, self._actions = envs, _actions(envs.spaces)
        seen, stop = envs.reset(), time.monotonic() + TRACED_SECONDS
        self.start, self._earned = seen.copy(), 0.0
        self._weights = _Dice(np.random.PCG64(1)).uniform(1, 2, seen.shape)
        self._note(seen, 0.0, False)
        while self.steps < steps and (time.monotonic() < stop or not self.steps):
            step = self._step()
            _refuse_not_finite(step.successor)
            self._note(
                step.observation, float(step.reward.sum()), bool(step.scored.episode_over.any())
            )

    def finish_episodes(self, steps: float, seconds: float, episodes: int = 1) -> None:
        stop = time.monotonic() + seconds
        while len(self.returns) < episodes and self.steps < steps and time.monotonic() < stop:
            _refuse_not_finite(self._step().successor)

    def departure(self, other: "Play") -> int | None:
        """The first step at which the two differ."""
        pairs = enumerate(zip(self.trace, other.trace, strict=False))
        return next((at for at, (one, own) in pairs if repr(one) != repr(own)), None)

    def _step(self) -> Step:
        step = self._envs.step(next(self._actions))
        self.steps += 1
        self._earned += float(step.scored.reward[0, 0])
        if step.scored.episode_over[0, 0]:
            self.returns.append(self._earned)
            self._earned = 0.0
            self.tells_of_success |= not math.isnan(step.scored.success[0, 0])
        return step

    def _note(self, seen: Array, reward: float, ended: bool) -> None:
        _refuse_not_finite(seen)
        self.trace.append((float((seen * self._weights).sum()), reward, ended))
        if seen.ndim == 3:
            self.vectors.append(seen[0, 0].copy())


def _actions(spaces: Spaces) -> Iterator[Array]:
    dice, block = _Dice(np.random.PCG64(0)), 256
    while True:
        drawn = random_actions(spaces, dice, block * spaces.agents)
        yield from drawn.reshape(block, 1, spaces.agents, *spaces.action_shape)


def _refuse_not_finite(seen: Array) -> None:
    if seen.ndim == 3 and not np.isfinite(seen).all():
        place = tuple(np.argwhere(~np.isfinite(seen))[0])
        raise NotFinite(int(place[-1]), float(seen[place]))


def generator_states() -> set[tuple[int, bytes]]:
    """Of the global generators, and of those that were made since the process was forked."""
    made: list[Any] = [one for one in gc.get_objects() if type(one) in GENERATORS]
    states = {(id(one), pickle.dumps(one)) for one in made}
    return states | {(0, pickle.dumps(state)) for state in global_random.states()}
