"""Builds one Gymnasium environment with its wrappers."""

from contextlib import suppress
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import ClipReward, NormalizeReward

from trainables.envs.config import EnvConfig
from trainables.envs.lookup import find_wrapper
from trainables.envs.making import Maker
from trainables.envs.pixels import preprocessed
from trainables.envs.schedules import follow
from trainables.envs.variables import expand
from trainables.settings import SettingError

FOR_LEARNING_ONLY = (ClipReward, NormalizeReward)


class RewardTap(gym.RewardWrapper[Any, Any]):
    """Notes the rewards beneath a wrapper that clips or scales them, for returns to be made of."""

    _total = 0.0

    def reward(self, reward: SupportsFloat) -> SupportsFloat:
        self._total += float(reward)  # a wrapper above may repeat an action
        return reward

    def take(self) -> float:
        total, self._total = self._total, 0.0
        return total


def build(make: Maker) -> tuple[gym.Env[Any, Any], RewardTap | None]:
    env, tap = wrapped(make)
    follow(env, make.config.schedules or {}, 1.0)  # which is the task, for all but training
    if make.render:
        _make_it_render(env)
    return preprocessed(env, make.config), tap


def wrapped(make: Maker) -> tuple[Any, RewardTap | None]:
    """An environment of any kind, within the study's wrappers."""
    env, config = make(), make.config
    tap = None
    for position, wrapper in enumerate(config.wrappers):
        wrap = find_wrapper(wrapper.id, position)
        options = expand(wrapper.kwargs, ("wrappers", position, "kwargs"))
        if tap is None and wrap in FOR_LEARNING_ONLY and isinstance(env, gym.Env):
            env = tap = RewardTap(env)
        if isinstance(options.get("shape"), list):  # Gymnasium insists on what YAML cannot spell
            options["shape"] = tuple(options["shape"])
        try:
            env = wrap(env, **options)
        except Exception as error:
            message = f"'{wrapper.id}' raised {type(error).__name__}: {error}"
            if wrap in FOR_LEARNING_ONLY and not isinstance(env, gym.Env):
                message = f"'{wrapper.id}' is for single environments. Use normalize_rewards."
            raise SettingError(("wrappers", position), message) from error
    return env, tap


def for_learning(env: gym.Env[Any, Any], config: EnvConfig) -> gym.Env[Any, Any]:
    """Within those of the study's wrappers that only clip or scale rewards."""
    for position, wrapper in enumerate(config.wrappers):
        if (wrap := find_wrapper(wrapper.id, position)) in FOR_LEARNING_ONLY:
            options: dict[str, Any] = wrapper.kwargs
            env = wrap(env, **options)
    return env


def _make_it_render(env: gym.Env[Any, Any]) -> None:
    """One that is not told how to render may do so all the same."""
    env.unwrapped.render_mode = "rgb_array"
    env.reset()
    with suppress(NotImplementedError):
        if isinstance(env.render(), np.ndarray):
            return
    raise SettingError(("from_pixels",), "it needs a render method that returns an RGB array.")
