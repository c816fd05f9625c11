"""Builds an environment once, to learn its resolved settings, its spaces and its memory."""

from functools import lru_cache
from typing import Any, NamedTuple

import gymnasium as gym

from trainables.common.data import Spaces
from trainables.common.extras import missing_extra
from trainables.common.settings import SettingError
from trainables.envs.backends import atari
from trainables.envs.backends.local import ONE_AT_A_TIME
from trainables.envs.building.lookup import find_env
from trainables.envs.config import EnvConfig
from trainables.envs.goals import check_goal_rewards
from trainables.training.diagnostics import memory
from trainables.training.diagnostics.copy_limits import with_copy_limits
from trainables.training.diagnostics.random_rollout import open_copy


class BuildError(SettingError):
    """Building the environment raised an error, which may be a temporary fault of its simulator."""


class EnvInfo(NamedTuple):
    config: EnvConfig
    spaces: Spaces
    action_space: gym.Space[Any]
    copy_bytes: int
    normalized_shapes: list[tuple[int, ...]]
    """The shape of each `NormalizeObservation`'s statistics."""


def env_info(config: EnvConfig, key: str = "env", check_goals: bool = False) -> EnvInfo:
    """Raises `SettingError` with a path that starts at `key`. Results are cached."""
    try:
        return _build(config.model_dump_json(), check_goals)
    except SettingError as error:
        raise SettingError((key, *error.path), error.message) from error
    except Exception as error:
        if missing := missing_extra(error):
            raise SettingError((key, "id"), f"'{config.id}' {missing}") from error
        message = f"'{config.id}' could not be built: {type(error).__name__}: {error}"
        if isinstance(error, TypeError) and "required" in str(error):
            message += f". Give it in kwargs, or with --set {key}.kwargs.NAME=VALUE."
        raise BuildError((key, "kwargs" if config.kwargs else "id"), message) from error


def resolve_env(config: EnvConfig) -> EnvConfig:
    """Fills in Atari's defaults, or the copy limits of any other environment."""
    if atari.is_atari(find_env(config.id)):
        return atari.resolve(config)
    for key in (key for key in atari.ATARI_ONLY_OPTIONS if getattr(config, key) is not None):
        message = f"applies to Atari games only. Remove it, or give '{config.id}' a wrapper."
        raise SettingError((key,), message)
    return with_copy_limits(config)


@lru_cache(maxsize=256)
def _build(config_json: str, check_goals: bool) -> EnvInfo:
    config = resolve_env(EnvConfig.model_validate_json(config_json))
    many = config.n_envs >= 256 and not (config.processes or config.exclusive or check_goals)
    before, copies = memory.resident_bytes(), 32 if many else 1  # small copies show only in bulk
    with open_copy(config, copies=copies) as envs:
        spaces, action_space, size = envs.spaces, envs.action_space, envs.copies_per_instance
        if config.copies == "one_per_machine" and config.n_envs > size:
            raise SettingError(("n_envs",), ONE_AT_A_TIME)
        shapes = [layer.mean.shape for copy in envs.moments()[:1] for layer in copy]
        while_open = memory.resident_bytes()
        if check_goals and spaces.goal:
            envs.call_on_first(check_goal_rewards)
    del envs
    config = config.model_copy(update={"n_envs": size}) if config.n_envs == 1 else config
    copy_bytes = memory.bytes_per_copy(config, max(copies, size), before, while_open)
    return EnvInfo(config, spaces, action_space, copy_bytes, shapes)
