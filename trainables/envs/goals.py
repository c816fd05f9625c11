"""Goal environments: where their goals lie, and what they make of goals that were never set."""

from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import wrappers
from gymnasium.spaces import Box, Dict, MultiBinary, flatten, unflatten
from gymnasium.vector import SyncVectorEnv, VectorEnv, VectorRewardWrapper

from trainables.common.data import Array, random_actions
from trainables.common.settings import SettingError
from trainables.envs.wrappers.layers import layers_of
from trainables.envs.wrappers.preprocessing import FrameSkip
from trainables.envs.wrappers.rewards import RewardTap, VectorTap

TRIAL_STEPS = 40


class EnvGoalRules:
    """`compute_reward` and any `compute_terminated`, on whole batches where they can take them."""

    def __init__(self, env: Callable[[], gym.Env[Any, Any]]) -> None:
        """`env` gives the current copy, which a restore may replace."""
        self._env, spaces = env, env().observation_space
        assert isinstance(spaces, Dict)
        self._space = spaces["achieved_goal"]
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
        """As they come out of the reward wrappers, like those of real steps."""
        rewards = self.unwrapped_rewards(achieved, desired)
        return _passed_through(_from_the_rule(self._env())[1:], rewards)

    def unwrapped_rewards(self, achieved: Array, desired: Array) -> Array:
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


def check_wrappers(envs: Any) -> None:
    """Whether wrappers do to the rewards of real steps what `EnvGoalRules` does to relabelled ones.

    Chance seldom reaches a goal, so every other step is made to look as if it had.
    """
    owner, *above = _from_the_rule(envs.first())
    kinds = (wrappers.NormalizeReward, wrappers.vector.NormalizeReward)
    if any(isinstance(layer, kinds) for layer in above):
        message = (
            "hindsight's rewards cannot pass through NormalizeReward, which changes with time."
        )
        raise SettingError(("wrappers",), f"{message} Use params.normalize_rewards instead.")
    if not above:
        return
    random, places, given = np.random.default_rng(0), envs.spaces.goal, list[Array]()
    reached = envs.reset()[0, :1, places.achieved :][:, : places.size]
    success = EnvGoalRules(envs.first).unwrapped_rewards(reached, reached)
    real_step = owner.step

    def step(action: Any) -> tuple[Any, ...]:
        seen, reward, terminated, truncated, info = real_step(action)
        if len(given) % 2:
            reward = np.full(np.shape(reward), success.item())[()]
            flags = {key: np.ones_like(info[key])[()] for key in info.keys() & {"is_success"}}
            info = info | flags
        given.append(np.array(reward, np.float32).ravel()[:1])
        return seen, reward, terminated, truncated, info

    owner.step = step
    for _ in range(TRIAL_STEPS):
        known = len(given)
        real = envs.step(random_actions(envs.spaces, random, 1)[None])
        if len(given) == known or not (real.live is None or real.live.all()):
            continue
        relabelled = _passed_through(above, given[-1]).item()
        if not np.isclose(real.learning_reward.item(), relabelled, 1e-4, 1e-6):
            skips = any(isinstance(layer, FrameSkip) for layer in above)
            raise SettingError(
                ("frame_skip" if skips else "wrappers",),
                f"a step that earns {real.learning_reward.item():g} would earn {relabelled:g} "
                "under hindsight, whose rewards pass only through a RewardWrapper that reads "
                "nothing but the reward. Give the wrapper a compute_reward, or remove it.",
            )


def _from_the_rule(env: gym.Env[Any, Any]) -> list[Any]:
    """The outermost layer that has a `compute_reward` of its own, and those around it."""
    layers = layers_of(env)
    if isinstance(layers[-1], VectorEnv):  # `FirstCopy` only borrows the rule
        copies = layers[-1].envs if isinstance(layers[-1], SyncVectorEnv) else ()
        layers = layers[1:] + [layer for copy in copies[:1] for layer in layers_of(copy)]
        owners = [at for at, layer in enumerate(layers) if layer.unwrapped is layer]
    else:
        owners = list(range(len(layers)))
    own = (
        at
        for at in owners
        if hasattr(type(layers[at]), "compute_reward") or "compute_reward" in vars(layers[at])
    )
    return layers[next(own, len(layers) - 1) :: -1]


def _passed_through(layers: list[Any], rewards: Array) -> Array:
    for layer in layers:
        if isinstance(layer, gym.RewardWrapper) and not isinstance(layer, RewardTap):
            values, places = np.unique(rewards, return_inverse=True)  # a goal's are mostly two
            rewards = np.array([layer.reward(one) for one in values.tolist()], np.float32).ravel()[
                places
            ]
        elif isinstance(layer, VectorRewardWrapper) and not isinstance(layer, VectorTap):
            rewards = np.asarray(layer.rewards(rewards.copy()), np.float32)
    return rewards
