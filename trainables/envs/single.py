"""Builds one copy of an environment, with Gymnasium's or PettingZoo's own API."""

from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium as gym

from trainables.envs.backends import atari
from trainables.envs.backends.multi_agent import MultiAgentEnv
from trainables.envs.backends.vector import SubEnv, VectorAdapter
from trainables.envs.building.factory import EnvFactory
from trainables.envs.building.lookup import find_wrappers
from trainables.envs.building.one_per_machine import OnePerMachineEnv
from trainables.envs.building.wrapping import make_preprocessed, make_wrapped
from trainables.envs.config import EnvConfig
from trainables.envs.processes.remote import RemoteEnv, RemoteObject
from trainables.envs.wrappers.normalizers import Statistics, load_statistics
from trainables.envs.wrappers.rewards import FOR_LEARNING_ONLY, OwnReward

PlayableEnv = gym.Env[Any, Any] | MultiAgentEnv


def make_env(
    config: EnvConfig,
    render: bool = False,
    statistics: Statistics | None = None,
    learning: bool = False,
) -> PlayableEnv:
    """Builds a copy that gives unclipped rewards, with a policy's `statistics` frozen in it.

    `learning` is for a user's trainer: a factory's `ClipReward` and `NormalizeReward` then apply,
    with `info[OWN_REWARD]` beside them, and the study's are left to `add_learning_wrappers`.
    """
    if learning:
        found = zip(config.wrappers, find_wrappers(config), strict=True)
        kept = [wrapper for wrapper, kind in found if kind not in FOR_LEARNING_ONLY]
        config = config.model_copy(update={"wrappers": kept})
    make = partial(_make_locally, config, render, statistics or {}, learning)
    if config.copies == "one_per_process":
        remote = RemoteObject(make)
        if remote(_is_plain):
            return RemoteEnv(remote)
        remote.close()  # it can live here, since training's copies are in other processes
    env = make()
    takes_turns = config.copies == "one_per_machine" and _is_plain(env)
    return OnePerMachineEnv(env, make) if takes_turns else env


def _make_locally(config: EnvConfig, render: bool, statistics: Statistics, learning: bool) -> Any:
    factory = EnvFactory(config, render)
    if atari.is_atari(factory.source):
        return atari.AtariGame(factory.source, atari.resolve(config), render)
    kind = factory.kind()
    if kind == "multi_agent":
        return MultiAgentEnv(make_wrapped(factory), config)
    if kind == "vector":
        load_statistics(copy := SubEnv(VectorAdapter(factory), learning), statistics, frozen=True)
        return copy
    env, tap = make_preprocessed(factory)
    load_statistics(env, statistics, frozen=True)
    return OwnReward(env, tap, learning) if tap else env


def _is_plain(env: PlayableEnv) -> bool:
    return not isinstance(env, MultiAgentEnv | SubEnv)


def call_on_env(env: PlayableEnv, function: Callable[..., Any], *arguments: Any) -> Any:
    """Calls `function(env, *arguments)` in the process where a result of `make_env` lives."""
    while isinstance(env, OnePerMachineEnv | OwnReward):
        env = env.env
    if isinstance(env, RemoteEnv):
        return env.remote(call_on_env, function, *arguments)
    return function(env, *arguments)


def spaces_of(env: PlayableEnv) -> tuple[gym.Space[Any], gym.Space[Any]]:
    """One agent's observation space and action space."""
    if isinstance(env, MultiAgentEnv):
        return env.single_observation_space, env.single_action_space
    return env.observation_space, env.action_space
