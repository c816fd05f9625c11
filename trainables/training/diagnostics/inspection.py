"""Finds the details of a fault that a rollout has shown, for its message.

A function that takes a config opens another copy, so the rollout's copy must be closed first.
"""

import re
import time
import traceback
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

import numpy as np

from trainables.envs.backends.multi_agent import MultiAgentEnv
from trainables.envs.backends.vector import SubEnv
from trainables.envs.config import EnvConfig
from trainables.envs.single import make_env, spaces_of
from trainables.envs.spaces.nested import leaves
from trainables.envs.spaces.observations import observation_encoder
from trainables.envs.spaces.validation import name_of


def describe_error(error: Exception) -> str:
    """Names the line that raised `error`. A worker process puts its traceback in a note."""
    trace = "".join(traceback.format_exception(error))
    file, line = re.findall(r'File "(.+)", line (\d+)', trace)[-1]
    cause = f"{type(error).__name__}: {error} ({file}:{line})"
    hint = ". Gymnasium's step returns observation, reward, terminated, truncated and info."
    return cause + hint if "expected 5, got 4" in cause else cause


def entry_name(config: EnvConfig, entry: int) -> str:
    """Names an entry of the flat observation, such as `observation['arm'][2]`."""
    with suppress(Exception), closing(make_env(config)) as env:
        space = spaces_of(env)[0]
        starts = observation_encoder(space, bool(config.flatten)).starts or {(): 0}
        place = max((key for key in starts if starts[key] <= entry), key=starts.__getitem__)
        index = np.unravel_index(entry - starts[place], dict(leaves(space))[place].shape or (1,))
        return f"{name_of(place)}[{', '.join(map(str, index))}]"
    return f"entry {entry} of the observation"


def reward_size(config: EnvConfig) -> int:
    """The number of entries in one step's reward, or 1 if that cannot be found."""
    with suppress(Exception):
        for reward, _, _ in _raw_steps(config):
            return int(np.size(reward))
    return 1


def info_keys(config: EnvConfig, seconds: float) -> list[str] | None:
    """The keys of `info` at an episode's end, or after `seconds` if none ends."""
    deadline = time.monotonic() + seconds
    with suppress(Exception):
        for _, over, info in _raw_steps(config):
            if over or time.monotonic() > deadline:
                return [key for key in map(str, info.get("final_info", info)) if key[:1] != "_"]
    return None


def _raw_steps(config: EnvConfig) -> Iterator[tuple[Any, bool, dict[str, Any]]]:
    """Yields the reward, end and info of one copy or agent, without frame skipping's sums."""
    with closing(make_env(config.model_copy(update={"frame_skip": None}))) as env:
        base: Any = env.base_env if isinstance(env, MultiAgentEnv | SubEnv) else env
        base.reset(seed=0)
        while isinstance(env, MultiAgentEnv):
            actions = {agent: base.action_space(agent).sample() for agent in base.agents}
            _, rewards, _, _, infos = base.step(actions)
            yield next(iter(rewards.values())), not base.agents, next(iter(infos.values()), {})
        while True:
            _, reward, terminated, truncated, info = base.step(base.action_space.sample())
            over = bool(np.any(terminated) or np.any(truncated))
            yield reward[0] if isinstance(env, SubEnv) else reward, over, info
