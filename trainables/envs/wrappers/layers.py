"""The wrappers around an environment, whether a study lists them or a factory put them there."""

from typing import Any

import gymnasium as gym
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv, VectorWrapper

OF_COPIES = (SyncVectorEnv, AsyncVectorEnv)
"""Vector environments whose copies have wrappers of their own."""


def layers_of(env: Any) -> list[Any]:
    """From `env` inwards, and through a `FirstCopy` into its vector environment."""
    if isinstance(env, gym.Wrapper | VectorWrapper):
        return [env, *layers_of(env.env)]
    base_env = vars(env).get("base_env") if isinstance(env, gym.Env) else None
    return [env, *layers_of(base_env)] if isinstance(base_env, VectorEnv) else [env]


def copies_have(env: Any, attribute: str) -> bool:
    return isinstance(env, OF_COPIES) and all(env.call("has_wrapper_attr", attribute))
