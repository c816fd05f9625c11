"""Builds one Gymnasium environment with its wrappers."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator
from gymnasium.wrappers import ClipReward, NormalizeReward

from trainables.envs.config import EnvConfig
from trainables.envs.lookup import find_wrapper
from trainables.envs.pixels import preprocessed
from trainables.envs.schedules import follow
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


def build(
    source: EnvSpec | Callable[..., Any], config: EnvConfig, render: bool = False
) -> tuple[gym.Env[Any, Any], RewardTap | None]:
    kwargs: dict[str, Any] = deepcopy(config.kwargs)
    render = render or bool(config.from_pixels)
    if render and _takes_a_render_mode(source):
        kwargs["render_mode"] = "rgb_array"
    if isinstance(source, EnvSpec):
        env = gym.make(source, disable_env_checker=True, **kwargs)
    else:
        env = source(**kwargs)
    if not isinstance(env, gym.Env):
        message = f"'{config.id}' made a {type(env).__name__}. It must make a gymnasium.Env."
        raise SettingError(("id",), message)
    tap = None
    for position, wrapper in enumerate(config.wrappers):
        wrap = find_wrapper(wrapper.id, position)
        options: dict[str, Any] = deepcopy(wrapper.kwargs)
        if tap is None and wrap in FOR_LEARNING_ONLY:
            env = tap = RewardTap(env)
        if isinstance(options.get("shape"), list):  # Gymnasium insists on what YAML cannot spell
            options["shape"] = tuple(options["shape"])
        try:
            env = wrap(env, **options)
        except Exception as error:
            message = f"'{wrapper.id}' raised {type(error).__name__}: {error}"
            raise SettingError(("wrappers", position), message) from error
    follow(env, config.schedules or {}, 1.0)  # which is the task, for all but training
    if render:
        _make_it_render(env)
    return preprocessed(env, config), tap


def _make_it_render(env: gym.Env[Any, Any]) -> None:
    """One that is not told how to render may do so all the same."""
    env.unwrapped.render_mode = "rgb_array"
    env.reset()
    with suppress(NotImplementedError):
        if isinstance(env.render(), np.ndarray):
            return
    raise SettingError(("from_pixels",), "it needs a render method that returns an RGB array.")


def _takes_a_render_mode(source: EnvSpec | Callable[..., Any]) -> bool:
    if isinstance(source, EnvSpec):
        entry = source.entry_point
        return entry is not None and _takes_a_render_mode(
            load_env_creator(entry) if isinstance(entry, str) else entry
        )
    taken = inspect.signature(source).parameters.values()
    return any(one.name == "render_mode" or one.kind is one.VAR_KEYWORD for one in taken)
