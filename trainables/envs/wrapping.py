"""Builds one Gymnasium environment with its wrappers."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, SupportsFloat

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec
from gymnasium.wrappers import ClipReward, NormalizeReward

from trainables.envs.config import EnvConfig
from trainables.envs.lookup import find_wrapper
from trainables.settings import SettingError

FOR_LEARNING_ONLY = (ClipReward, NormalizeReward)


class RewardTap(gym.RewardWrapper[Any, Any]):
    """Notes the rewards beneath a wrapper that clips or scales them, for returns to be made of."""

    _total = 0.0

    def reward(self, reward: SupportsFloat) -> SupportsFloat:
        self._total += float(reward)  # a wrapper above may repeat an action
        return reward

    def take(self) -> float:
        total, self._total = self._total, 0.0
        return total


def build(
    source: EnvSpec | Callable[..., Any], config: EnvConfig
) -> tuple[gym.Env[Any, Any], RewardTap | None]:
    kwargs: dict[str, Any] = deepcopy(config.kwargs)
    if isinstance(source, EnvSpec):
        env = gym.make(source, disable_env_checker=True, **kwargs)
    else:
        env = source(**kwargs)
    if not isinstance(env, gym.Env):
        message = f"'{config.id}' made a {type(env).__name__}. It must make a gymnasium.Env."
        raise SettingError(("id",), message)
    tap = None
    for position, wrapper in enumerate(config.wrappers):
        wrap = find_wrapper(wrapper.id, position)
        options: dict[str, Any] = deepcopy(wrapper.kwargs)
        if tap is None and wrap in FOR_LEARNING_ONLY:
            env = tap = RewardTap(env)
        if isinstance(options.get("shape"), list):  # Gymnasium insists on what YAML cannot spell
            options["shape"] = tuple(options["shape"])
        try:
            env = wrap(env, **options)
        except Exception as error:
            message = f"'{wrapper.id}' raised {type(error).__name__}: {error}"
            raise SettingError(("wrappers", position), message) from error
    return env, tap
