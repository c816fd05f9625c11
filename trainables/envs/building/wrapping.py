"""Applies a study's wrappers and preprocessing to an environment."""

from contextlib import suppress
from typing import Any

import gymnasium as gym
import numpy as np

from trainables.common.settings import SettingError
from trainables.common.user_code import empty_command_line
from trainables.envs.building.factory import EnvFactory
from trainables.envs.building.lookup import find_wrapper
from trainables.envs.config import EnvConfig
from trainables.envs.schedules import apply_schedules
from trainables.envs.variables import expand, redacting
from trainables.envs.wrappers.preprocessing import add_preprocessing
from trainables.envs.wrappers.rewards import FOR_LEARNING_ONLY, RewardTap, tap_single


def make_preprocessed(factory: EnvFactory) -> tuple[gym.Env[Any, Any], RewardTap | None]:
    """Builds a Gymnasium environment with all its layers, and the tap of its unclipped rewards."""
    tap = tap_single(env := make_wrapped(factory))
    apply_schedules(env, factory.config.schedules, 1.0)  # only training starts them from 0
    if factory.render:
        _enable_rendering(env, factory.config)
    return add_preprocessing(env, factory.config), tap


@empty_command_line()
def make_wrapped(factory: EnvFactory) -> Any:
    """Builds an environment of any kind inside the study's wrappers."""
    env, config = factory(), factory.config
    tap = None
    for position, wrapper in enumerate(config.wrappers):
        wrap = find_wrapper(wrapper.id, position)
        options = expand(wrapper.kwargs, ("wrappers", position, "kwargs"))
        if tap is None and wrap in FOR_LEARNING_ONLY and isinstance(env, gym.Env):
            env = tap = RewardTap(env)
        if isinstance(options.get("shape"), list):  # Gymnasium needs a tuple, which YAML lacks
            options["shape"] = tuple(options["shape"])
        try:
            with redacting(wrapper.kwargs):
                env = wrap(env, **options)
        except Exception as error:
            message = f"'{wrapper.id}' raised {type(error).__name__}: {error}"
            if wrap in FOR_LEARNING_ONLY and not isinstance(env, gym.Env):
                message = f"'{wrapper.id}' is for single environments. Use normalize_rewards."
            raise SettingError(("wrappers", position), message) from error
    return env


def add_learning_wrappers(env: gym.Env[Any, Any], config: EnvConfig) -> gym.Env[Any, Any]:
    """Adds those of the study's wrappers that only clip or scale rewards."""
    for position, wrapper in enumerate(config.wrappers):
        if (wrap := find_wrapper(wrapper.id, position)) in FOR_LEARNING_ONLY:
            env = wrap(env, **expand(wrapper.kwargs, ("wrappers", position, "kwargs")))
    return env


def _enable_rendering(env: gym.Env[Any, Any], config: EnvConfig) -> None:
    """Sets `render_mode` afterwards, for an environment whose constructor does not take one."""
    env.unwrapped.render_mode = "rgb_array"
    if config.sequential and not config.from_pixels:
        return  # a reset would use up the first episode
    env.reset()
    with suppress(NotImplementedError):
        if isinstance(env.render(), np.ndarray):
            return
    raise SettingError(("from_pixels",), "it needs a render method that returns an RGB array.")
