"""Goal environments: where their goals lie, and what they make of goals that were never set."""

from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, MultiBinary, flatdim, flatten, unflatten

from trainables.data import Array, GoalPlaces
from trainables.envs.images import Place
from trainables.settings import SettingError

KEYS = ("achieved_goal", "desired_goal")


def goal_places(space: gym.Space[Any], starts: dict[Place, int] | None) -> GoalPlaces | None:
    """`starts` are those of its `Sight`."""
    if not (isinstance(space, Dict) and starts and all(key in space.spaces for key in KEYS)):
        return None
    achieved, desired = ([at for place, at in starts.items() if place[0] == key] for key in KEYS)
    size, other = (int(flatdim(space[key])) for key in KEYS)
    fitting = achieved and desired and size == other
    return GoalPlaces(achieved[0], desired[0], size) if fitting else None


class Rules:
    """`compute_reward` and any `compute_terminated`, on whole batches where they can take them."""

    def __init__(self, env: Callable[[], gym.Env[Any, Any]]) -> None:
        """`env` gives the current copy, which a restore may replace."""
        self._env, spaces = env, env().observation_space
        assert isinstance(spaces, Dict)
        self._space = spaces[KEYS[0]]
        if not env().has_wrapper_attr("compute_reward"):
            raise SettingError(
                ("id",), "hindsight needs its compute_reward(achieved_goal, desired_goal, info)."
            )

    @cached_property
    def _batched(self) -> dict[str, bool]:
        """Found at the first use, as the rules may read what `reset` sets."""
        known = filter(self._env().has_wrapper_attr, ("compute_reward", "compute_terminated"))
        return {name: self._takes_batches(name) for name in known}

    def rewards(self, achieved: Array, desired: Array) -> Array:
        return self._ask("compute_reward", achieved, desired, self._batched["compute_reward"])

    def terminals(self, achieved: Array, desired: Array) -> Array:
        if (batched := self._batched.get("compute_terminated")) is None:
            return np.zeros(len(achieved), bool)
        return self._ask("compute_terminated", achieved, desired, batched).astype(bool)

    def _ask(self, name: str, achieved: Array, desired: Array, batched: bool) -> Array:
        function, count = self._env().get_wrapper_attr(name), len(achieved)
        goals = (self._unflattened(achieved), self._unflattened(desired))
        if batched:
            answers = function(*map(np.asarray, goals), np.full(count, {}))
        else:
            answers = [function(one, other, {}) for one, other in zip(*goals, strict=True)]
        return np.asarray(answers, np.float32).reshape(count)

    def _unflattened(self, goals: Array) -> Array | list[Any]:
        space = self._space
        if isinstance(space, Box | MultiBinary):
            return goals.astype(space.dtype).reshape(-1, *space.shape)
        return [unflatten(space, goal) for goal in goals]

    def _takes_batches(self, name: str) -> bool:
        """Many give one number for a whole batch, or raise. So both ways are tried and compared."""
        space = deepcopy(self._space)
        space.seed(0)
        achieved = np.array([flatten(space, space.sample()) for _ in range(7)], np.float32)
        desired = achieved[[0, 2, 1, 3, 5, 6, 4]]
        together = None
        with suppress(Exception):
            together = self._ask(name, achieved, desired, batched=True)
        try:
            each = self._ask(name, achieved, desired, batched=False)
        except Exception as error:
            if together is not None:
                return True
            raise SettingError(
                ("id",),
                f"hindsight calls {name}(achieved_goal, desired_goal, {{}}), which raised "
                f"{type(error).__name__}: {error}. Make it depend on the two goals alone.",
            ) from error
        return together is not None and bool(np.allclose(together, each))
