"""Any Gymnasium environment."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from trainables.data import Array, Spaces, Step
from trainables.envs.config import EnvConfig
from trainables.envs.lookup import find_wrapper
from trainables.envs.spaces import action_decoder, observation_encoder
from trainables.settings import SettingError


class GymEnvs:
    """Steps its copies one after another.

    Gymnasium's own vector environments cost more for a step than a small environment does.
    """

    def __init__(
        self, source: EnvSpec | Callable[..., Any], config: EnvConfig, seeds: Array
    ) -> None:
        self._seeds = seeds
        self._envs = {cell: _make(source, config) for cell in np.ndindex(seeds.shape)}
        first = self._envs[0, 0]
        shape, self._encode = observation_encoder(first.observation_space)
        discrete, n_actions, self._decode = action_decoder(first.action_space)
        self.spaces = Spaces(shape, discrete, n_actions)
        self.horizon = _time_limit(first)
        self._shape = (*seeds.shape, *shape)
        self._dtype = np.uint8 if self.spaces.pixels else np.float32
        self._unreported = np.full(seeds.shape, np.nan)

    def reset(self) -> Array:
        observation = np.empty(self._shape, self._dtype)
        for cell, env in self._envs.items():
            first, _ = env.reset(seed=int(self._seeds[cell]))
            observation[cell] = self._encode(first)
        return observation

    def step(self, actions: Array) -> Step:
        grid = self._seeds.shape
        successor = np.empty(self._shape, self._dtype)
        reward, terminal, ended = np.empty(grid), np.zeros(grid, bool), np.zeros(grid, bool)
        finished = []
        for cell, env in self._envs.items():
            seen, earned, terminated, truncated, info = env.step(self._decode(actions[cell]))
            successor[cell] = self._encode(seen)
            reward[cell] = earned.item() if isinstance(earned, np.ndarray) else earned
            if terminated or truncated:
                terminal[cell], ended[cell] = bool(terminated), True
                finished.append((cell, info.get("is_success", np.nan)))
        observation, success = successor, self._unreported
        if finished:
            observation, success = successor.copy(), success.copy()
            for cell, succeeded in finished:
                success[cell] = succeeded
                observation[cell] = self._encode(self._envs[cell].reset()[0])
        return Step(observation, successor, reward, reward, terminal, ended, success)

    def close(self) -> None:
        for env in self._envs.values():
            env.close()


def _make(source: EnvSpec | Callable[..., Any], config: EnvConfig) -> gym.Env[Any, Any]:
    kwargs: dict[str, Any] = deepcopy(config.kwargs)
    if isinstance(source, EnvSpec):
        env = gym.make(source, disable_env_checker=True, **kwargs)
    else:
        env = source(**kwargs)
    if not isinstance(env, gym.Env):
        message = f"'{config.id}' made a {type(env).__name__}. It must make a gymnasium.Env."
        raise SettingError(("id",), message)
    for position, wrapper in enumerate(config.wrappers):
        wrap = find_wrapper(wrapper.id, position)
        try:
            env = wrap(env, **deepcopy(wrapper.kwargs))
        except Exception as error:
            message = f"'{wrapper.id}' raised {type(error).__name__}: {error}"
            raise SettingError(("wrappers", position), message) from error
    return env


def _time_limit(env: gym.Env[Any, Any]) -> int | None:
    try:
        return int(env.get_wrapper_attr("_max_episode_steps"))
    except (AttributeError, TypeError):
        return None
