"""One copy of a configured environment for a policy to play: Gymnasium's, or a team."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box, Discrete

from trainables import seeding
from trainables.data import Array
from trainables.envs import atari
from trainables.envs.config import EnvConfig
from trainables.envs.lookup import find_wrapper
from trainables.envs.making import Maker
from trainables.envs.team import Team
from trainables.envs.vector import FirstCopy, Scene
from trainables.envs.wrapping import FOR_LEARNING_ONLY, build, wrapped

ATARI_SCREEN, ATARI_FRAMES_A_SECOND = (210, 160), 60
Playable = gym.Env[Any, Any] | Team


def make_env(config: EnvConfig, render: bool = False) -> Playable:
    """Its rewards are those that returns are made of."""
    kept = [
        wrapper
        for position, wrapper in enumerate(config.wrappers)
        if find_wrapper(wrapper.id, position) not in FOR_LEARNING_ONLY
    ]
    make = Maker(config.model_copy(update={"wrappers": kept}), render)
    if atari.is_atari(make.source):
        return Game(make.source, atari.resolve(config), render)
    kind = make.kind()
    if kind == "single":
        return build(make)[0]
    return Team(wrapped(make)[0], config) if kind == "team" else FirstCopy(Scene(make))


def spaces_of(env: Playable) -> tuple[gym.Space[Any], gym.Space[Any]]:
    """One agent's observations and actions."""
    if isinstance(env, Team):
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
        ended, terminal = bool(steps[0].ended.item()), bool(steps[0].terminal.item())
        over, cut, info = ended and terminal, ended and not terminal, {"life_lost": terminal}
        return self._seen[0], float(steps[0].reward.item()), over, cut, info

    def render(self) -> Any:
        return self._seen[1].transpose(1, 2, 0) if self.render_mode else None

    def close(self) -> None:
        for game in self._games:
            game.close()
