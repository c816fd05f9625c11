"""Preprocesses observations separately for each agent or sub-environment."""

from typing import Any

import gymnasium as gym

from trainables.envs.config import EnvConfig
from trainables.envs.wrappers.preprocessing import add_preprocessing


class AgentPreprocessor:
    """Runs the preprocessing wrappers over a stub environment that returns given observations."""

    def __init__(self, space: gym.Space[Any], config: EnvConfig) -> None:
        self.source = _Source(space)
        self._env = add_preprocessing(self.source, config.model_copy(update={"frame_skip": None}))
        self.space, self.in_episode = self._env.observation_space, False

    def __call__(self, observation: Any) -> Any:
        """Unless `in_episode` is set, this observation starts an episode and a new frame stack."""
        self.source.observation = observation
        processed = self._env.step(None)[0] if self.in_episode else self._env.reset()[0]
        self.in_episode = True
        return processed


class _Source(gym.Env[Any, Any]):
    observation: Any = None

    def __init__(self, space: gym.Space[Any]) -> None:
        self.observation_space = self.action_space = space

    def reset(self, **_: Any) -> tuple[Any, dict[str, Any]]:
        return self.observation, {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        return self.observation, 0.0, False, False, {}
