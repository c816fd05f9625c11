"""Calls what a study's `env` names, and tells which kind of environment came of it."""

import inspect
from collections.abc import Callable
from typing import Any, Literal

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from trainables.common.settings import SettingError, install
from trainables.envs.building.lookup import empty_command_line, find_env
from trainables.envs.building.one_per_machine import when_free
from trainables.envs.config import EnvConfig
from trainables.envs.variables import expand, redacting

Kind = Literal["single", "vector", "team"]


class EnvFactory:
    """Each call gives a new environment, without its wrappers."""

    def __init__(self, config: EnvConfig, render: bool = False) -> None:
        self.config, self.source = config, find_env(config.id)
        self.render = render or bool(config.from_pixels)
        self._ready: list[Any] = []

    def __call__(self) -> Any:
        if self._ready:
            return self._ready.pop()
        with redacting(self.config.kwargs):
            limited = self.config.copies == "one_per_machine"
            return when_free(self._make) if limited else self._make()

    @empty_command_line()
    def _make(self) -> Any:
        kwargs = expand(self.config.kwargs, ("kwargs",))
        if self.render and _takes_a_render_mode(self.source):
            kwargs["render_mode"] = "rgb_array"
        if isinstance(self.source, EnvSpec):
            return gym.make(self.source, disable_env_checker=True, **kwargs)
        return _up_to_date(self.source(**kwargs), self.config.id)

    def kind(self) -> Kind:
        """The environment that it makes to find out is the next that it gives."""
        kind: Kind = "single"
        if not isinstance(self.source, EnvSpec):
            self._ready.append(env := self())
            if not isinstance(env, gym.Env):
                kind = "vector" if isinstance(env, gym.vector.VectorEnv) else "team"
        for key in ("team", "others"):
            if kind != "team" and getattr(self.config, key) is not None:
                raise SettingError((key,), "applies to PettingZoo environments only. Remove it.")
        return kind


def _up_to_date(env: Any, name: str) -> Any:
    if isinstance(env, gym.Env | gym.vector.VectorEnv):
        return env
    if hasattr(env, "agent_iter"):
        raise SettingError(
            ("id",), f"'{name}' has PettingZoo's turn-based API. Name its parallel_env."
        )
    if hasattr(env, "possible_agents"):
        return env
    if type(getattr(env, "action_space", None)).__module__.startswith("gym."):
        return _from_old_gym(env)
    raise SettingError(
        ("id",),
        f"'{name}' made a {type(env).__name__}. It must make a gymnasium.Env, a Gymnasium "
        "vector environment, or a PettingZoo ParallelEnv with possible_agents.",
    )


def _from_old_gym(env: Any) -> Any:
    try:
        from shimmy import openai_gym_compatibility as shims
    except ImportError:
        message = f"it is written for the old Gym, which needs Shimmy: {install('gym')}"
        raise SettingError(("id",), message) from None
    base = getattr(env, "unwrapped", env)
    # Gym 0.26 was the first without a seed method, and the first whose step gives five values.
    if not hasattr(base, "seed") and "seed" in inspect.signature(base.reset).parameters:
        return shims.GymV26CompatibilityV0(env=env)
    if not hasattr(env, "seed"):
        env.seed = lambda _: None  # the global generators are seeded
    return shims.GymV21CompatibilityV0(env=env)


def _takes_a_render_mode(source: EnvSpec | Callable[..., Any]) -> bool:
    if isinstance(source, EnvSpec):
        entry = source.entry_point
        return entry is not None and _takes_a_render_mode(
            load_env_creator(entry) if isinstance(entry, str) else entry
        )
    taken = inspect.signature(source).parameters.values()
    return any(one.name == "render_mode" or one.kind is one.VAR_KEYWORD for one in taken)
