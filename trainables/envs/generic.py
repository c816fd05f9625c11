"""Any Gymnasium environment."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from trainables.data import Array, Spaces, Step
from trainables.envs.config import EnvConfig
from trainables.envs.spaces import action_decoder, observation_encoder
from trainables.envs.wrapping import build


class GymEnvs:
    """Steps its copies one after another.

    Gymnasium's own vector environments cost more for a step than a small environment does.
    """

    def __init__(
        self, source: EnvSpec | Callable[..., Any], config: EnvConfig, seeds: Array
    ) -> None:
        self._seeds = seeds
        built = {cell: build(source, config) for cell in np.ndindex(seeds.shape)}
        self._envs = {cell: env for cell, (env, _) in built.items()}
        self._taps = {cell: tap for cell, (_, tap) in built.items() if tap is not None}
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
            outcome = env.reset(seed=int(self._seeds[cell]))
            if not (isinstance(outcome, tuple) and len(outcome) == 2):
                raise TypeError("reset must return (observation, info), as in Gymnasium's API")
            first = self._encode(outcome[0])
            if first.size != observation[cell].size:  # NumPy would stretch it in silence
                raise ValueError(f"reset gave {outcome[0]!r}, not one of {env.observation_space}")
            observation[cell] = first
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
        own_reward = reward.copy() if self._taps else reward
        for cell, tap in self._taps.items():
            own_reward[cell] = tap.take()
        observation, success = successor, self._unreported
        if finished:
            observation, success = successor.copy(), success.copy()
            for cell, succeeded in finished:
                success[cell] = succeeded
                observation[cell] = self._encode(self._envs[cell].reset()[0])
        return Step(observation, successor, own_reward, reward, terminal, ended, success)

    def close(self) -> None:
        for env in self._envs.values():
            env.close()


def _time_limit(env: gym.Env[Any, Any]) -> int | None:
    try:
        return int(env.get_wrapper_attr("_max_episode_steps"))
    except (AttributeError, TypeError):
        return None
