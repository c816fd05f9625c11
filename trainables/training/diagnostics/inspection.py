"""Looks beneath our own layers for the cause of a fault that a random play has shown.

Each function opens one more copy of the environment, so the played one must be closed.
"""

import time
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

import gymnasium as gym
import numpy as np

from trainables.envs.backends.multi_agent import MultiAgentEnv
from trainables.envs.backends.vector import SubEnv
from trainables.envs.config import EnvConfig
from trainables.envs.single import make_env, spaces_of
from trainables.envs.spaces.images import leaves
from trainables.envs.spaces.observations import observation_encoder
from trainables.envs.spaces.validation import name_of


def entry_name(config: EnvConfig, entry: int) -> str:
    """Such as `observation['arm'][2]`, for an entry of the flat observation."""
    with suppress(Exception), closing(make_env(config)) as env:
        space = spaces_of(env)[0]
        starts = observation_encoder(space, bool(config.flatten)).starts or {(): 0}
        place = max((at for at in starts if starts[at] <= entry), key=starts.__getitem__)
        index = np.unravel_index(entry - starts[place], dict(leaves(space))[place].shape or (1,))
        return f"{name_of(place)}[{', '.join(map(str, index))}]"
    return f"entry {entry} of the observation"


def reward_size(config: EnvConfig) -> int:
    """The entries of one step's reward, or 1 if that cannot be told."""
    with suppress(Exception), closing(make_env(_unskipped(config))) as env:
        return int(np.size(next(_outcomes(env))[0]))
    return 1


def info_keys(config: EnvConfig, seconds: float) -> list[str] | None:
    """At an episode's end, if one comes in time."""
    stop = time.monotonic() + seconds
    with suppress(Exception), closing(make_env(_unskipped(config))) as env:
        info = next(info for _, over, info in _outcomes(env) if over or time.monotonic() > stop)
        return [key for key in map(str, info.get("final_info", info)) if not key.startswith("_")]
    return None


def time_limits(env: Any) -> list[int]:
    """Outermost first."""
    limits = []
    while isinstance(env, gym.Wrapper):
        if isinstance(env, gym.wrappers.TimeLimit):
            limits.append(env._max_episode_steps)
        env = env.env
    return limits


def _unskipped(config: EnvConfig) -> EnvConfig:
    """Skipping frames adds rewards up."""
    return config.model_copy(update={"frame_skip": None})


def _outcomes(env: Any) -> Iterator[tuple[Any, bool, dict[str, Any]]]:
    """The reward, the end and the info of each random step, for one copy or agent."""
    base_env = env.base_env if isinstance(env, MultiAgentEnv | SubEnv) else env
    base_env.reset(seed=0)
    while True:
        if isinstance(env, MultiAgentEnv):
            actions = {agent: base_env.action_space(agent).sample() for agent in base_env.agents}
            _, rewards, _, _, infos = base_env.step(actions)
            yield next(iter(rewards.values())), not base_env.agents, next(iter(infos.values()), {})
            continue
        _, reward, terminated, truncated, info = base_env.step(base_env.action_space.sample())
        own = reward[0] if isinstance(base_env, gym.vector.VectorEnv) else reward
        yield own, bool(np.any(terminated) or np.any(truncated)), info
