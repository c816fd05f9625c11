"""Inspects the wrappers around an environment, whether a study or the user's code added them."""

from typing import Any

import gymnasium as gym
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv, VectorWrapper
from gymnasium.wrappers import TimeLimit

GYM_VECTORS = (SyncVectorEnv, AsyncVectorEnv)
"""The vector environments whose sub-environments have wrappers of their own."""


def layers_of(env: Any) -> list[Any]:
    """Lists `env` and all that it wraps, outermost first, including the vector of a `SubEnv`."""
    if isinstance(env, gym.Wrapper | VectorWrapper):
        return [env, *layers_of(env.env)]
    base_env = vars(env).get("base_env") if isinstance(env, gym.Env) else None
    return [env, *layers_of(base_env)] if isinstance(base_env, VectorEnv) else [env]


def sub_envs_have(env: Any, attribute: str) -> bool:
    return isinstance(env, GYM_VECTORS) and all(env.call("has_wrapper_attr", attribute))


def time_limits(env: Any) -> list[int]:
    """The step limits of its `TimeLimit` wrappers, outermost first."""
    return [layer._max_episode_steps for layer in layers_of(env) if isinstance(layer, TimeLimit)]


def time_limit(env: gym.Env[Any, Any]) -> int | None:
    """The step limit of the outermost layer that has one."""
    try:
        return int(env.get_wrapper_attr("_max_episode_steps"))
    except (AttributeError, TypeError):
        return None
