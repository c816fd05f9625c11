"""Presents the environments and episodes of a pack's runs as one grid."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from trainables.common.data import Array, Games, Step
from trainables.common.episodes import Episodes
from trainables.envs.base import Envs
from trainables.training.base_loop import BaseLoop


class JoinedEnvs(Envs):
    """Each run keeps its own environments, and saves and closes them."""

    def __init__(self, loops: Sequence[BaseLoop[Any]], rows: Sequence[slice]) -> None:
        self._loops, self._rows, first = loops, rows, loops[0].envs
        self.spaces, self.action_space = first.spaces, first.action_space
        self._never = np.zeros(self.reset().shape[:2], bool)
        self.latest: list[Step] = []
        """Each run's part of the last step."""
        self.errors: dict[int, Exception | SystemExit] = {}
        """By the run's place. Its rows of the last step mean nothing."""

    def reset(self) -> Array:
        return np.concatenate([loop.observation for loop in self._loops])

    def step(self, actions: Array) -> Step:
        self.latest = latest = []
        for loop, rows in zip(self._loops, self._rows, strict=True):
            try:
                latest.append(loop.envs.step(actions[rows]))
            except (Exception, SystemExit) as error:  # the others have stepped, or still must
                self.errors[len(latest)] = error
                latest.append(_standstill(loop.observation))
        observations, successors, _, rewards, terminals, ends, *_, may_end = zip(
            *latest, strict=True
        )
        seen, reward = np.concatenate(observations), np.concatenate(rewards)
        if any(may_end):
            successor, terminal, over = map(np.concatenate, (successors, terminals, ends))
        else:
            successor, terminal, over = seen, self._never, self._never
        # Raw rewards and successes go only to each run's own episodes.
        return Step(seen, successor, reward, reward, terminal, over, reward, may_end=any(may_end))

    def given_masks(self) -> Array | None:
        if self._loops[0].masks.current is None:
            return None
        given: list[Any] = [loop.envs.given_masks() for loop in self._loops]
        return np.concatenate(given)

    def call_on_first(self, function: Callable[[Any], Any]) -> Any:
        return self._loops[0].envs.call_on_first(function)

    def state_dict(self) -> dict[str, Any]:
        raise TypeError("a pack is saved one run at a time")

    def load_state_dict(self, saved: dict[str, Any], last: Array) -> tuple[Array, Array]:
        raise TypeError("a pack is loaded one run at a time")

    def close(self) -> None:
        """The runs outlive their pack."""


class JoinedEpisodes(Episodes):
    """Passes each run its own part of a step."""

    def __init__(self, loops: Sequence[BaseLoop[Any]], envs: JoinedEnvs) -> None:
        super().__init__((0, 0))
        self._parts, self._envs = [loop.episodes for loop in loops], envs

    def add(self, step: Games | Step, steps: int) -> None:
        for episodes, own in zip(self._parts, self._envs.latest, strict=True):
            episodes.add(own.games or own, steps)


def _standstill(observation: Array) -> Step:
    zeros, never = np.zeros(observation.shape[:2]), np.zeros(observation.shape[:2], bool)
    return Step(observation, observation, zeros, zeros, never, never, zeros)
