"""What teams and vector environments share: many are served by one base_env, each from its seat."""

from typing import Any

import gymnasium as gym

from trainables.envs.config import EnvConfig
from trainables.envs.wrappers.preprocessing import preprocessed


class AgentPreprocessor:
    """One agent's preprocessing."""

    def __init__(self, space: gym.Space[Any], config: EnvConfig) -> None:
        self._relay = _Relay(space)
        self._env = preprocessed(self._relay, config.model_copy(update={"frame_skip": None}))
        self.space, self.taken = self._env.observation_space, False

    @property
    def seen(self) -> Any:
        """What it was last given to show."""
        return self._relay.seen

    def show(self, observation: Any) -> Any:
        """Unless the seat is `taken`, an episode begins with this."""
        self._relay.seen = observation
        shown = self._env.step(None)[0] if self.taken else self._env.reset()[0]
        self.taken = True
        return shown


class _Relay(gym.Env[Any, Any]):
    seen: Any = None

    def __init__(self, space: gym.Space[Any]) -> None:
        self.observation_space = self.action_space = space

    def reset(self, **_: Any) -> tuple[Any, dict[str, Any]]:
        return self.seen, {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        return self.seen, 0.0, False, False, {}
