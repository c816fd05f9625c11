"""Computes a goal environment's rewards for relabelled goals, as hindsight replay needs."""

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

CHECKED_STEPS = 40
REWARD_NORMALIZERS = (wrappers.NormalizeReward, wrappers.vector.NormalizeReward)


class EnvGoalRules:
    """Calls `compute_reward` and any `compute_terminated`, on whole batches if they allow it."""

    def __init__(self, env: Callable[[], gym.Env[Any, Any]]) -> None:
        """`env` is a getter, because loading a checkpoint may replace the environment."""
        self._env, spaces = env, env().observation_space
        assert isinstance(spaces, Dict)
        self._space = spaces["achieved_goal"]
        if not env().has_wrapper_attr("compute_reward"):
            message = "hindsight needs its compute_reward(achieved_goal, desired_goal, info)."
            raise SettingError(("id",), message)

    @cached_property
    def _batched(self) -> dict[str, bool]:
        """Tested at first use, because the functions may read attributes that `reset` sets."""
        defined = filter(self._env().has_wrapper_attr, ("compute_reward", "compute_terminated"))
        return {name: self._accepts_batches(name) for name in defined}

    def rewards(self, achieved: Array, desired: Array) -> Array:
        """The rewards after the reward wrappers, like those of real steps."""
        rewards = self.unwrapped_rewards(achieved, desired)
        return _apply_reward_wrappers(_layers_from_reward_function(self._env())[1:], rewards)

    def unwrapped_rewards(self, achieved: Array, desired: Array) -> Array:
        return self._call("compute_reward", achieved, desired, self._batched["compute_reward"])

    def terminals(self, achieved: Array, desired: Array) -> Array:
        if (batched := self._batched.get("compute_terminated")) is None:
            return np.zeros(len(achieved), bool)
        return self._call("compute_terminated", achieved, desired, batched).astype(bool)

    def _call(self, name: str, achieved: Array, desired: Array, batched: bool) -> Array:
        function, count = self._env().get_wrapper_attr(name), len(achieved)
        goals = (self._unflatten(achieved), self._unflatten(desired))
        if batched:
            results = function(*map(np.asarray, goals), np.full(count, {}))
        else:
            results = [function(*pair, {}) for pair in zip(*goals, strict=True)]
        return np.asarray(results, np.float32).reshape(count)

    def _unflatten(self, goals: Array) -> Array | list[Any]:
        space = self._space
        if isinstance(space, Box | MultiBinary):
            return goals.astype(space.dtype).reshape(-1, *space.shape)
        return [unflatten(space, goal) for goal in goals]

    def _accepts_batches(self, name: str) -> bool:
        """Compares a batched call with single ones, as many return one number for a whole batch."""
        space = deepcopy(self._space)
        space.seed(0)
        achieved = np.array([flatten(space, space.sample()) for _ in range(7)], np.float32)
        desired = achieved[[0, 2, 1, 3, 5, 6, 4]]
        batched = None
        with suppress(Exception):
            batched = self._call(name, achieved, desired, batched=True)
        try:
            one_by_one = self._call(name, achieved, desired, batched=False)
        except Exception as error:
            if batched is not None:
                return True
            raise SettingError(
                ("id",),
                f"hindsight calls {name}(achieved_goal, desired_goal, {{}}), which raised "
                f"{type(error).__name__}: {error}. Make it depend on the two goals alone.",
            ) from error
        return batched is not None and bool(np.allclose(batched, one_by_one))


def check_goal_rewards(envs: Any) -> None:
    """Refuses a reward that hindsight cannot compute. `envs` is unusable afterwards.

    Random actions seldom reach a goal, so every second step is patched to look like a success.
    """
    generator, goal, raw_rewards = np.random.default_rng(0), envs.spaces.goal, list[Array]()
    reached = envs.reset()[0, :1, goal.achieved :][:, : goal.size]
    success_reward = EnvGoalRules(envs.first).unwrapped_rewards(reached, reached).item()
    owner, *above = _layers_from_reward_function(envs.first())
    if any(isinstance(layer, REWARD_NORMALIZERS) for layer in above):
        cause = "hindsight's rewards cannot pass through NormalizeReward, which changes with time."
        raise SettingError(("wrappers",), f"{cause} Use params.normalize_rewards instead.")
    if not above:
        return
    real_step = owner.step

    def patched_step(action: Any) -> tuple[Any, ...]:
        observation, reward, terminated, truncated, info = real_step(action)
        if len(raw_rewards) % 2:
            reward = np.full(np.shape(reward), success_reward)[()]
            info = info | {key: np.ones_like(info[key])[()] for key in info.keys() & {"is_success"}}
        raw_rewards.append(np.array(reward, np.float32).ravel()[:1])
        return observation, reward, terminated, truncated, info

    owner.step = patched_step
    for _ in range(CHECKED_STEPS):
        count = len(raw_rewards)
        step = envs.step(random_actions(envs.spaces, generator, 1)[None])
        if len(raw_rewards) == count or not (step.live is None or step.live.all()):
            continue
        relabelled = _apply_reward_wrappers(above, raw_rewards[-1]).item()
        if not np.isclose(step.learning_reward.item(), relabelled, 1e-4, 1e-6):
            skips = any(isinstance(layer, FrameSkip) for layer in above)
            raise SettingError(
                ("frame_skip" if skips else "wrappers",),
                f"a step that earns {step.learning_reward.item():g} would earn {relabelled:g} "
                "under hindsight, whose rewards pass only through a RewardWrapper that reads "
                "nothing but the reward. Give the wrapper a compute_reward, or remove it.",
            )


def _layers_from_reward_function(env: gym.Env[Any, Any]) -> list[Any]:
    """The outermost layer that defines `compute_reward` itself, then the wrappers around it."""
    layers = layers_of(env)
    if is_vector := isinstance(layers[-1], VectorEnv):  # `SubEnv` only borrows the function
        copies = layers[-1].envs if isinstance(layers[-1], SyncVectorEnv) else ()
        layers = layers[1:] + [layer for copy in copies[:1] for layer in layers_of(copy)]
    for index, layer in enumerate(layers):
        defines = hasattr(type(layer), "compute_reward") or "compute_reward" in vars(layer)
        if defines and (not is_vector or layer.unwrapped is layer):
            return layers[index::-1]
    return layers[::-1]


def _apply_reward_wrappers(layers: list[Any], rewards: Array) -> Array:
    for layer in layers:
        if isinstance(layer, gym.RewardWrapper) and not isinstance(layer, RewardTap):
            values, inverse = np.unique(rewards, return_inverse=True)  # sparse rewards have two
            wrapped = np.array([layer.reward(value) for value in values.tolist()], np.float32)
            rewards = wrapped.ravel()[inverse]
        elif isinstance(layer, VectorRewardWrapper) and not isinstance(layer, VectorTap):
            rewards = np.asarray(layer.rewards(rewards.copy()), np.float32)
    return rewards
