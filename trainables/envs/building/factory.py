"""Instantiates the environment that a study names, and detects its kind."""

import inspect
from collections.abc import Callable
from typing import Any, Literal

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from trainables.common.settings import SettingError, install
from trainables.common.user_code import empty_command_line
from trainables.envs.building.lookup import find_env
from trainables.envs.building.one_per_machine import build_exclusively
from trainables.envs.config import EnvConfig
from trainables.envs.variables import expand, redacting

Kind = Literal["single", "vector", "multi_agent"]


class EnvFactory:
    """Each call returns a new environment, without the study's wrappers."""

    def __init__(self, config: EnvConfig, render: bool = False) -> None:
        self.config, self.source = config, find_env(config.id)
        self.render = render or bool(config.from_pixels)
        self._spare: list[Any] = []

    def __call__(self) -> Any:
        if self._spare:
            return self._spare.pop()
        with redacting(self.config.kwargs):
            limited = self.config.copies == "one_per_machine"
            return build_exclusively(self._make) if limited else self._make()

    @empty_command_line()
    def _make(self) -> Any:
        kwargs = expand(self.config.kwargs, ("kwargs",))
        if self.render and _accepts_render_mode(self.source):
            kwargs["render_mode"] = "rgb_array"
        if isinstance(self.source, EnvSpec):
            return gym.make(self.source, disable_env_checker=True, **kwargs)
        return _to_supported_api(self.source(**kwargs), self.config.id)

    def kind(self) -> Kind:
        """May build an environment to find out, which the next call then returns."""
        kind: Kind = "single"
        if not isinstance(self.source, EnvSpec):
            self._spare.append(env := self())
            if not isinstance(env, gym.Env):
                kind = "vector" if isinstance(env, gym.vector.VectorEnv) else "multi_agent"
        for key in ("team", "others"):
            if kind != "multi_agent" and getattr(self.config, key) is not None:
                raise SettingError((key,), "applies to PettingZoo environments only. Remove it.")
        return kind


def _to_supported_api(env: Any, name: str) -> Any:
    if isinstance(env, gym.Env | gym.vector.VectorEnv):
        return env
    if hasattr(env, "agent_iter"):
        message = f"'{name}' has PettingZoo's turn-based API. Name its parallel_env."
        raise SettingError(("id",), message)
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
    # Gym 0.26 was the first without a seed method, and the first whose step returns five values.
    if not hasattr(base, "seed") and "seed" in inspect.signature(base.reset).parameters:
        return shims.GymV26CompatibilityV0(env=env)
    if not hasattr(env, "seed"):
        env.seed = lambda _: None  # the global generators are seeded
    return shims.GymV21CompatibilityV0(env=env)


def _accepts_render_mode(source: EnvSpec | Callable[..., Any]) -> bool:
    if isinstance(source, EnvSpec):
        entry = source.entry_point
        creator = load_env_creator(entry) if isinstance(entry, str) else entry
        return creator is not None and _accepts_render_mode(creator)
    parameters = inspect.signature(source).parameters.values()
    return any(p.name == "render_mode" or p.kind is p.VAR_KEYWORD for p in parameters)
