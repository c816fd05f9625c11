"""Steps one copy of an environment with random actions, and records a trace to compare."""

import math
import time
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np

from trainables.common.data import Array, Spaces, Step, random_actions
from trainables.common.masks import random_allowed
from trainables.envs import make_envs
from trainables.envs.base import Envs
from trainables.envs.config import EnvConfig
from trainables.envs.masks import ActionMasks

BUILD_SECONDS, EPISODE_SECONDS = 20.0, 0.4
MAX_TRACED_STEPS, TRACE_SECONDS = 300, 0.25
DRIFT = 0.02  # how far a physics engine's second run may drift from its first


def trace_budget() -> Iterator[bool]:
    """Before each step of a trace, whether there is time for it.

    It goes by the median step, so that the pauses of a busy machine do not hide a fault.
    """
    times = [time.monotonic()]
    yield True
    while True:
        times.append(time.monotonic())
        unpaused = float(np.median(np.diff(times[:25]))) * (len(times) - 1)
        yield unpaused < TRACE_SECONDS and times[-1] - times[0] < 10 * TRACE_SECONDS


class NotFinite(Exception):
    """Its arguments are an index into the flat observation, and the value there."""


class _OwnGenerator(np.random.Generator):
    """A separate type, so that it is not mistaken for one of the environment's generators."""


class TracedStep(NamedTuple):
    checksum: float
    """A weighted sum of the observation."""
    reward: float
    episode_over: bool


def open_copy(config: EnvConfig, seed: int = 0, copies: int = 1) -> "closing[Envs]":
    return closing(make_envs(config, [seed], copies, "probe"))


class Rollout:
    """Every rollout takes the same actions, so that two traces can be compared."""

    def __init__(self, strict_masks: bool = False) -> None:
        """It takes allowed actions. With `strict_masks`, it raises for a mask that is unusable."""
        self._strict_masks = strict_masks
        self.trace: list[TracedStep] = []
        """The reset, and the first steps."""
        self.vectors: list[Array] = []
        """The traced observations of the first agent, unless they are images."""
        self.returns: list[float] = []
        self.steps, self.reports_success, self._return = 0, False, 0.0
        self.info_columns: set[int] = set()
        """The positions of those keys of `Envs.read_info` that some step gave."""

    def start(self, envs: Envs, steps: int = MAX_TRACED_STEPS) -> "Rollout":
        """Resets `envs`, and traces up to `steps` steps."""
        self._envs, self._actions = envs, _actions(envs.spaces)
        self.first_observation = first = envs.reset().copy()
        self._masks = ActionMasks(envs, envs.spaces, self._strict_masks)
        self._among_allowed = _OwnGenerator(np.random.PCG64(0))
        self._weights = _OwnGenerator(np.random.PCG64(1)).uniform(1, 2, first.shape)
        self._record(first, 0.0, False)
        budget = trace_budget()
        while self.steps < steps and next(budget):
            step = self._step()
            over = bool(step.scored.episode_over.any())
            self._record(step.observation, float(step.reward.sum()), over)
        return self

    def finish(self, steps: float, seconds: float = EPISODE_SECONDS, episodes: int = 1) -> None:
        """Goes on without tracing, until one of the three totals is reached."""
        deadline = time.monotonic() + seconds
        while len(self.returns) < episodes and self.steps < steps and time.monotonic() < deadline:
            self._step()

    def first_difference(self, other: "Rollout") -> int | None:
        """The first step at which the traces differ. Two NaNs count as equal."""
        pairs = enumerate(zip(self.trace, other.trace, strict=False))
        return next((step for step, (a, b) in pairs if repr(a) != repr(b)), None)

    def _step(self) -> Step:
        if (mask := self._masks.current) is None:
            step = self._envs.step(next(self._actions))
        else:
            step = self._envs.step(random_allowed(self._envs.spaces, self._among_allowed, mask))
        self.steps += 1
        self._masks.follow(step)
        _require_finite(step.successor)
        self._return += float(step.scored.reward[0, 0])
        if step.games and step.games.readings is not None:
            for frame in step.games.readings[0, 0]:
                self.info_columns |= {at for at, value in enumerate(frame) if value is not None}
        if step.scored.episode_over[0, 0]:
            self.returns.append(self._return)
            self._return = 0.0
            self.reports_success |= not math.isnan(step.scored.success[0, 0])
        return step

    def _record(self, observation: Array, reward: float, over: bool) -> None:
        _require_finite(observation)
        self.trace.append(TracedStep(float((observation * self._weights).sum()), reward, over))
        if observation.ndim == 3:
            self.vectors.append(observation[0, 0].copy())


def _actions(spaces: Spaces) -> Iterator[Array]:
    generator, block = _OwnGenerator(np.random.PCG64(0)), 256
    while True:
        drawn = random_actions(spaces, generator, block * spaces.agents)
        yield from drawn.reshape(block, 1, spaces.agents, *spaces.action_shape)


def _require_finite(observation: Array) -> None:
    if observation.ndim == 3 and not np.isfinite(observation).all():
        index = tuple(np.argwhere(~np.isfinite(observation))[0])
        raise NotFinite(int(index[-1]), float(observation[index]))
