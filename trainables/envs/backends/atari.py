"""Atari games on ALE's native vector environment."""

from typing import Any, TypeGuard

import gymnasium as gym
import numpy as np
from ale_py import Action
from ale_py.vector_env import AtariVectorEnv
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box, flatdim
from pydantic import ValidationError

from trainables.common import seeding
from trainables.common.data import Array, Games, Spaces, Step
from trainables.common.info import read
from trainables.common.settings import Count, SettingError, Settings, Share
from trainables.envs.base import Envs
from trainables.envs.config import EnvConfig
from trainables.envs.state.action_log import ActionLog
from trainables.envs.variables import expand
from trainables.envs.wrappers.preprocessing import BLEND, blend

DEFAULTS = {
    "screen_size": 84,
    "grayscale": True,
    "frame_stack": 4,
    "frame_blend": False,
    "frame_skip": 4,
    "noop_max": 30,
    "fire_reset": True,
    "clip_reward": True,
    "terminal_on_life_loss": True,
}
ATARI_ONLY_OPTIONS = ("noop_max", "fire_reset", "clip_reward", "terminal_on_life_loss")
UNSUPPORTED_OPTIONS = {
    "wrappers": "Atari runs on ALE's native vector environment, which takes no wrappers. "
    f"Use its options ({', '.join(DEFAULTS)}), or build the game in a module:attribute.",
    "action_table": "an Atari game's actions are discrete. Remove it.",
    "schedules": "an Atari game has no attributes to set. Remove it.",
    "processes": "Atari steps in threads. Raise resources.cpu instead.",
}
# ALE's vector environment cannot be saved, but a seed and the actions since then replay a game.
# So a game is reseeded at the first episode end after this many steps, at the cost of 200 steps.
STEPS_BETWEEN_SEEDINGS = 3000
INFO_KEYS = ("lives", "episode_frame_number")
SCREEN, FRAMES_PER_SECOND = (210, 160), 60
AFTER_A_LOST_LIFE = np.array([0, 1, 2])  # Stable-Baselines3's: NOOP, FIRE, and the next action


class GameOptions(Settings):
    """The options that an id fixes and `kwargs` may override."""

    repeat_action_probability: Share
    full_action_space: bool
    max_num_frames_per_episode: Count

    @classmethod
    def _explain_unknown(cls, key: str) -> str:
        if key == "frameskip":
            return "frames are skipped once, by frame_skip. Set that beside id."
        return super()._explain_unknown(key)


def game_options(spec: EnvSpec, config: EnvConfig) -> dict[str, Any]:
    defaults = {key: spec.kwargs[key] for key in GameOptions.model_fields}
    given = expand(config.kwargs, ("kwargs",))
    try:
        return GameOptions.model_validate(defaults | given).model_dump()
    except ValidationError as error:
        first = error.errors()[0]
        raise SettingError(("kwargs", *first["loc"]), first["msg"]) from None


def is_atari(source: object) -> TypeGuard[EnvSpec]:
    return isinstance(source, EnvSpec) and source.entry_point == "ale_py.env:AtariEnv"


def resolve(config: EnvConfig) -> EnvConfig:
    """Fills in the Atari defaults, and refuses options that do not apply."""
    for key in (key for key in UNSUPPORTED_OPTIONS if getattr(config, key)):
        raise SettingError((key,), UNSUPPORTED_OPTIONS[key])
    unset = {key: value for key, value in DEFAULTS.items() if getattr(config, key) is None}
    return config.model_copy(update=unset)


class AtariEnvs(Envs):
    """The id gives the game and its sticky actions; frames are skipped once, by `frame_skip`."""

    def __init__(self, spec: EnvSpec, config: EnvConfig, seeds: Array, threads: int) -> None:
        config = resolve(config)
        options: dict[str, Any] = config.model_dump()
        game = game_options(spec, config)
        assert config.screen
        (height, width), stack = config.screen, options["frame_stack"]
        self._blend, self._grey = options["frame_blend"], options["grayscale"]
        # ALE's own life handling either restarts the game or corrupts the last observation, and
        # its clipping would reach the returns. Both are done in `step` instead.
        self._ale: Any = AtariVectorEnv(
            spec.kwargs["game"],
            seeds.size,
            num_threads=min(threads, seeds.size),
            autoreset_mode="SameStep",
            img_height=height,
            img_width=width,
            grayscale=self._grey,
            stack_num=stack + (len(BLEND) - 1) * self._blend,
            frameskip=options["frame_skip"],
            maxpool=options["frame_skip"] > 1,
            noop_max=options["noop_max"],
            use_fire_reset=options["fire_reset"],
            reward_clipping=False,
            **game,
        )
        n_actions = int(flatdim(self._ale.single_action_space))
        shape = (stack * (1 if self._grey else 3), height, width)
        self.action_space = self._ale.single_action_space
        self.spaces = Spaces(shape, True, n_actions, stack)
        self.horizon = -(-game["max_num_frames_per_episode"] // options["frame_skip"])
        self._seeds = seeds.copy()
        self._log: ActionLog | None = None
        self._clip_reward = options["clip_reward"]
        self._terminal_on_life_loss = options["terminal_on_life_loss"]
        self._lives = np.zeros(seeds.size, np.int32)
        fires = options["fire_reset"] and Action.FIRE in self._ale.ale.get_action_set()
        self._fires_after_lost_life = fires and self._terminal_on_life_loss
        self._forced = np.zeros(seeds.size, np.int64)
        """How many actions of `AFTER_A_LOST_LIFE` each game has yet to take."""
        self._no_success = np.full(seeds.shape, np.nan)

    def reset(self, seeds: Array | None = None) -> Array:
        self._seeds = self._seeds if seeds is None else seeds
        observation, info = self._ale.reset(seed=self._seeds.ravel())
        self._lives, self._forced[:] = info["lives"], 0
        return self._observations(observation)

    def step(self, actions: Array) -> Step:
        # ALE cannot step one game alone, so the forced actions replace the agent's.
        if np.count_nonzero(self._forced):
            forced = AFTER_A_LOST_LIFE[-self._forced]
            actions = self._grid(np.where(self._forced, forced, actions.ravel()))
            self._forced = np.maximum(self._forced - 1, 0)
        observation, reward, terminal, truncated, info = self._ale.step(actions.ravel())
        over = terminal | truncated
        self._last = info, terminal, over
        successor = observation
        if over.any():
            successor = observation.copy()
            successor[over] = info["final_obs"][over]
            self._forced[over] = 0
        if self._terminal_on_life_loss:
            lost = (info["lives"] < self._lives) & ~over
            terminal = terminal | lost
            if self._fires_after_lost_life and np.count_nonzero(lost):
                self._forced[lost & (info["lives"] > 0)] = len(AFTER_A_LOST_LIFE)
        self._lives = info["lives"]
        if self._log is not None:
            self._log.add(actions)
            due = self._grid(over) & (self._log.ages >= STEPS_BETWEEN_SEEDINGS)
            if due.any():
                observation = self._reseed(due, self._log)
        stacked = self._observations(observation)
        last = stacked if successor is observation else self._observations(successor)
        clipped = np.sign(reward) if self._clip_reward else reward
        reward, clipped, terminal, over = map(self._grid, (reward, clipped, terminal, over))
        step = Step(stacked, last, reward, clipped, terminal, over, self._no_success)
        if not self.info_keys:
            return step
        each = (read(self.info_of(game), self.info_keys) for game in range(over.size))
        readings = self._grid(np.fromiter(each, object))
        return step._replace(games=Games(reward, over, self._no_success, readings))

    def info_of(self, game: int) -> dict[str, Any]:
        """Of the last step. Where a game has ended, ALE's own `info` is of the next one."""
        info, terminal, over = self._last
        if over[game]:
            return {"lives": 0} if terminal[game] else {}
        return {key: int(info[key][game]) for key in INFO_KEYS}

    def keep_history(self) -> None:
        self._log = ActionLog(self._seeds.shape)

    def state_dict(self) -> dict[str, Any]:
        assert self._log is not None
        return {"log": self._log.state_dict(), "seeds": self._seeds, "forced": self._forced.copy()}

    def load_state_dict(self, saved: dict[str, Any], last: Array) -> tuple[Array, Array]:
        assert self._log is not None
        self._log.load_state_dict(saved["log"])
        self._seeds, ages, logged = saved["seeds"], self._log.ages, saved["log"]["actions"]
        observation = np.zeros(self._ale.observation_space.shape, np.uint8)
        # The games step together, so each is seeded as many steps before the end as its age.
        for remaining in range(len(logged), -1, -1):
            if (ages == remaining).any():
                observation = self._seed(ages == remaining)
            if remaining:
                observation, *_, info = self._ale.step(logged[-remaining].ravel())
                self._lives = info["lives"]
        differs = (self._observations(observation) != last).any((2, 3, 4))
        restarted = differs | (ages > len(logged))
        self._forced = np.where(restarted.ravel(), 0, saved["forced"])
        if restarted.any():
            observation = self._reseed(restarted, self._log)
        return self._observations(observation), restarted

    def close(self) -> None:
        self._ale.close()

    def _reseed(self, games: Array, log: ActionLog) -> Array:
        self._seeds[games] = [seeding.derive(int(seed), "game") for seed in self._seeds[games]]
        log.begin(games)
        return self._seed(games)

    def _seed(self, games: Array) -> Array:
        only = {"reset_mask": games.ravel()}
        observation, info = self._ale.reset(seed=self._seeds[games], options=only)
        self._lives = info["lives"]
        return np.asarray(observation)

    def _observations(self, stacks: Array) -> Array:
        if self._blend:
            stacks = blend(stacks.swapaxes(0, 1)).swapaxes(0, 1)
        if not self._grey:
            stacks = np.moveaxis(stacks, -1, 2)
        return stacks.reshape(*self._seeds.shape, *self.spaces.observation_shape)

    def _grid(self, flat: Array) -> Array:
        return flat.reshape(*self._seeds.shape, *flat.shape[1:])


class AtariGame(gym.Env[Array, int]):
    """One game. ALE's vector API cannot render, so a full-colour copy gets the same actions."""

    def __init__(self, spec: EnvSpec, config: EnvConfig, render: bool) -> None:
        raw = {"screen_size": SCREEN, "grayscale": False, "frame_stack": 1, "frame_blend": False}
        configs = [config, config.model_copy(update=raw)] if render else [config]
        self._games = [AtariEnvs(spec, each, np.zeros((1, 1), int), 1) for each in configs]
        game = self._games[0]
        self.observation_space = Box(0, 255, game.spaces.observation_shape, np.uint8)
        self.action_space, self._max_episode_steps = game.action_space, game.horizon
        self.render_mode = "rgb_array" if render else None
        self.metadata = {"render_fps": FRAMES_PER_SECOND}
        self._frames: list[Array] = []

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Array, Any]:
        super().reset(seed=seed)
        seed = int(self.np_random.integers(seeding.SEED_LIMIT)) if seed is None else seed
        self._frames = [game.reset(np.full((1, 1), seed))[0, 0] for game in self._games]
        return self._frames[0], {}

    def step(self, action: int) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        steps = [game.step(np.full((1, 1), action)) for game in self._games]
        self._frames = [step.successor[0, 0] for step in steps]
        over, terminal = bool(steps[0].episode_over.item()), bool(steps[0].terminal.item())
        reward = float(steps[0].reward.item())
        info = self._games[0].info_of(0) | {"life_lost": terminal}
        return self._frames[0], reward, over and terminal, over and not terminal, info

    def render(self) -> Any:
        return self._frames[1].transpose(1, 2, 0) if self.render_mode else None

    def close(self) -> None:
        for game in self._games:
            game.close()
