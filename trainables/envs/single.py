"""One copy of a configured environment for a policy to play: Gymnasium's, or a team."""

from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box, Discrete

from trainables.common import seeding
from trainables.common.data import Array
from trainables.envs.backends import atari
from trainables.envs.backends.multi_agent import MultiAgentEnv
from trainables.envs.backends.vector import SubEnv, VectorAdapter
from trainables.envs.building.factory import EnvFactory
from trainables.envs.building.lookup import find_wrapper
from trainables.envs.building.one_per_machine import OnePerMachineEnv
from trainables.envs.building.wrapping import build, make_wrapped
from trainables.envs.config import EnvConfig
from trainables.envs.processes.remote import RemoteEnv
from trainables.envs.processes.subproc import RemoteObject
from trainables.envs.wrappers import normalizers
from trainables.envs.wrappers.normalizers import Statistics
from trainables.envs.wrappers.rewards import FOR_LEARNING_ONLY, OwnReward

ATARI_SCREEN, ATARI_FRAMES_A_SECOND = (210, 160), 60
PlayableEnv = gym.Env[Any, Any] | MultiAgentEnv


def make_env(
    config: EnvConfig,
    render: bool = False,
    statistics: Statistics | None = None,
    learning: bool = False,
) -> PlayableEnv:
    """Its rewards are those that returns are made of, and a policy's `statistics` are frozen in it.

    With `learning` it is for a trainer: a factory's `ClipReward` and `NormalizeReward` work, and
    `info` has `OWN_REWARD` where they do. The study's own are left for `for_learning` to add.
    """
    if learning:
        kept = [
            wrapper
            for position, wrapper in enumerate(config.wrappers)
            if find_wrapper(wrapper.id, position) not in FOR_LEARNING_ONLY
        ]
        config = config.model_copy(update={"wrappers": kept})
    make = partial(_make_here, config, render, statistics or {}, learning)
    if config.copies == "one_per_process":
        hosted = RemoteObject(make)
        if hosted(_is_single):
            return RemoteEnv(hosted)
        hosted.close()  # the training's copies leave this process to it
    env = make()
    return (
        OnePerMachineEnv(env, make)
        if config.copies == "one_per_machine" and _is_single(env)
        else env
    )


def _make_here(config: EnvConfig, render: bool, statistics: Statistics, learning: bool) -> Any:
    make = EnvFactory(config, render)
    if atari.is_atari(make.source):
        return Game(make.source, atari.resolve(config), render)
    kind = make.kind()
    if kind == "team":
        return MultiAgentEnv(make_wrapped(make), config)
    env, tap = build(make) if kind == "single" else (SubEnv(VectorAdapter(make), learning), None)
    normalizers.load_statistics(env, statistics, frozen=True)
    return OwnReward(env, tap, learning) if tap else env


def _is_single(env: PlayableEnv) -> bool:
    return not isinstance(env, MultiAgentEnv | SubEnv)


def call_on_env(env: PlayableEnv, function: Callable[..., Any], *arguments: Any) -> Any:
    """`function(env, *arguments)` for what `make_env` gave, in whichever process it lives."""
    while isinstance(env, OnePerMachineEnv | OwnReward):
        env = env.env
    if isinstance(env, RemoteEnv):
        return env.hosted(call_on_env, function, *arguments)
    return function(env, *arguments)


def spaces_of(env: PlayableEnv) -> tuple[gym.Space[Any], gym.Space[Any]]:
    """One agent's observations and actions."""
    if isinstance(env, MultiAgentEnv):
        return env.single_observation_space, env.single_action_space
    return env.observation_space, env.action_space


class Game(gym.Env[Array, int]):
    """ALE's vector environment cannot render, so a twin in full colour gets the same actions."""

    def __init__(self, spec: EnvSpec, config: EnvConfig, render: bool) -> None:
        whole = {"screen_size": ATARI_SCREEN, "grayscale": False}
        twin = config.model_copy(update=whole | {"frame_stack": 1, "frame_blend": False})
        self._games = [
            atari.AtariEnvs(spec, one, np.zeros((1, 1), int), 1)
            for one in (config, twin)[: 1 + render]
        ]
        spaces, self._max_episode_steps = self._games[0].spaces, self._games[0].horizon
        self.observation_space = Box(0, 255, spaces.observation_shape, np.uint8)
        self.action_space = Discrete(spaces.n_actions)  # type: ignore[assignment]
        self.render_mode = "rgb_array" if render else None
        self.metadata = {"render_fps": ATARI_FRAMES_A_SECOND}
        self._seen: list[Array] = []

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Array, Any]:
        super().reset(seed=seed)
        seed = int(self.np_random.integers(seeding.SEED_LIMIT)) if seed is None else seed
        self._seen = [game.reset(np.full((1, 1), seed))[0, 0] for game in self._games]
        return self._seen[0], {}

    def step(self, action: int) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        steps = [game.step(np.full((1, 1), action)) for game in self._games]
        self._seen = [step.successor[0, 0] for step in steps]
        ended, terminal = bool(steps[0].episode_over.item()), bool(steps[0].terminal.item())
        over, cut, info = ended and terminal, ended and not terminal, {"life_lost": terminal}
        return self._seen[0], float(steps[0].reward.item()), over, cut, info

    def render(self) -> Any:
        return self._seen[1].transpose(1, 2, 0) if self.render_mode else None

    def close(self) -> None:
        for game in self._games:
            game.close()
