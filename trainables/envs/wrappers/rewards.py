"""Records the rewards beneath `ClipReward` and `NormalizeReward`, which must not affect returns."""

from collections.abc import Callable
from functools import partial
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium import wrappers
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorRewardWrapper

from trainables.common.data import Array
from trainables.envs.wrappers.layers import layers_of, sub_envs_have

FOR_LEARNING_ONLY = (wrappers.ClipReward, wrappers.NormalizeReward)
VECTOR_FOR_LEARNING_ONLY = (wrappers.vector.ClipReward, wrappers.vector.NormalizeReward)
OWN_REWARD = "own_reward"
"""The `info` key of the unclipped reward, where `step` returns the reward for learning."""


class RewardTap(gym.RewardWrapper[Any, Any]):
    """Sums the rewards that pass through it, until `take_reward` is called."""

    _total = 0.0

    def reward(self, reward: SupportsFloat) -> SupportsFloat:
        self._total += np.asarray(reward).item()  # a wrapper above may repeat an action
        return reward

    def take_reward(self) -> float:
        total, self._total = self._total, 0.0
        return total


class InsertedTap(RewardTap):
    """A tap among the user's own wrappers. Checkpoints do not count it as a layer."""


class VectorTap(VectorRewardWrapper):
    _total: Any = 0.0

    def rewards(self, rewards: Any) -> Any:
        self._total = self._total + np.asarray(rewards, float)  # ClipReward writes in place
        return rewards

    def take_rewards(self) -> Array:
        total, self._total = self._total, 0.0
        return np.asarray(total)


class OwnReward(gym.Wrapper[Any, Any, Any, Any]):
    """Returns the tap's reward in place of the wrappers', or with `learning` adds it to `info`."""

    def __init__(self, env: gym.Env[Any, Any], tap: RewardTap, learning: bool) -> None:
        super().__init__(env)
        self._tap, self._learning = tap, learning

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        self._tap.take_reward()  # a wrapper may have stepped in its reset
        observation, reward, terminated, truncated, info = self.env.step(action)
        raw = self._tap.take_reward()
        if self._learning:
            return observation, reward, terminated, truncated, info | {OWN_REWARD: raw}
        return observation, raw, terminated, truncated, info


def tap_single(env: gym.Env[Any, Any]) -> RewardTap | None:
    """Puts a tap beneath the innermost clipping or normalising wrapper, if there is one."""
    for layer in reversed(layers_of(env)):
        if isinstance(layer, FOR_LEARNING_ONLY):
            if not isinstance(layer.env, RewardTap):
                layer.env = InsertedTap(layer.env)
            return layer.env
    return None


def tap_vector(env: Any) -> Callable[[], Any] | None:
    """Returns a function that takes each sub-environment's reward. Call `tap_sub_envs` first."""
    *outer, base = layers_of(env)
    if sub_envs_have(base, "take_reward"):
        return partial(base.call, "take_reward")
    for layer in reversed(outer):
        if isinstance(layer, VECTOR_FOR_LEARNING_ONLY):
            layer.env = tap = VectorTap(layer.env)
            return tap.take_rewards
    return None


def tap_sub_envs(env: Any) -> Any:
    """Taps a vector's sub-environments. Those in other processes must be rebuilt for that."""
    *outer, base = layers_of(env)
    if isinstance(base, SyncVectorEnv):
        for copy in base.envs:
            tap_single(copy)
    if not isinstance(base, AsyncVectorEnv):
        return env
    descriptions = " ".join(base.call("__str__"))
    if not any(kind.__name__ in descriptions for kind in FOR_LEARNING_ONLY):
        return env
    kept = ("shared_memory", "copy", "context", "daemon", "worker", "observation_mode")
    options = {name: getattr(base, name) for name in (*kept, "autoreset_mode")}
    base.close()
    base = AsyncVectorEnv([partial(_make_tapped, make) for make in base.env_fns], **options)
    if outer:
        outer[-1].env = base
    return env if outer else base


def _make_tapped(make: Callable[[], gym.Env[Any, Any]]) -> gym.Env[Any, Any]:
    tap_single(env := make())
    return env
