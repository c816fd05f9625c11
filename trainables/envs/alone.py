"""One copy of a configured environment behind Gymnasium's own interface, for a policy to play."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box, Discrete

from trainables import seeding
from trainables.data import Array
from trainables.envs import atari
from trainables.envs.config import EnvConfig
from trainables.envs.lookup import find_env, find_wrapper
from trainables.envs.wrapping import FOR_LEARNING_ONLY, build

ATARI_SCREEN, ATARI_FRAMES_A_SECOND = (210, 160), 60


def make_env(config: EnvConfig, render: bool = False) -> gym.Env[Any, Any]:
    """Its rewards are those that returns are made of."""
    source = find_env(config.id)
    if isinstance(source, EnvSpec) and atari.is_atari(source):
        return Game(source, atari.resolve(config), render)
    kept = [
        wrapper
        for position, wrapper in enumerate(config.wrappers)
        if find_wrapper(wrapper.id, position) not in FOR_LEARNING_ONLY
    ]
    return build(source, config.model_copy(update={"wrappers": kept}), render)[0]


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
