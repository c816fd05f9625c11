"""Attributes of an environment that change as training goes on."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import gymnasium as gym
from pydantic import Field, model_validator

from trainables.common.settings import AnyCase, Positive, Real, SettingError, Settings, suggest


class Schedule(Settings):
    start: Real
    end: Real
    fraction: Annotated[Positive, Field(le=1)] = 1.0
    shape: Annotated[Literal["linear", "exponential"], AnyCase] = "linear"

    @model_validator(mode="after")
    def _keeps_its_sign(self) -> Self:
        if self.shape == "exponential" and self.start * self.end <= 0:
            raise ValueError("cannot be exponential through zero. Move an end, or make it linear")
        return self

    def at(self, progress: float) -> float:
        share = progress / self.fraction
        if share >= 1:
            return self.end
        if self.shape == "linear":
            return self.start + share * (self.end - self.start)
        return float(self.start * (self.end / self.start) ** share)


def apply_schedules(env: Any, schedules: Mapping[str, Schedule] | None, progress: float) -> None:
    """An attribute that is an integer stays one, if both ends are whole."""
    if not schedules:
        return
    env = env if isinstance(env, gym.Env) else _Attributes(env)
    for name, schedule in schedules.items():
        if not env.has_wrapper_attr(name):
            mend = suggest(name, (own for own in vars(env.unwrapped) if not own.startswith("_")))
            message = f"the environment has no such attribute once it is built. {mend}"
            raise SettingError(("schedules", name), message)
        whole = schedule.start.is_integer() and schedule.end.is_integer()
        value = schedule.at(progress)
        value = round(value) if whole and isinstance(env.get_wrapper_attr(name), int) else value
        env.set_wrapper_attr(name, value)
        # Shimmy reads attributes through to an environment of the old Gym, but sets none there.
        old = vars(env.unwrapped).get("gym_env")
        while old is not None and name not in vars(old) and "env" in vars(old):
            old = old.env
        if hasattr(old, name):
            setattr(old, name, value)


class _Attributes:
    """Those of a base_env itself, or else of the copies within a vector environment."""

    def __init__(self, base_env: Any) -> None:
        self.unwrapped = getattr(base_env, "unwrapped", base_env)

    def has_wrapper_attr(self, name: str) -> bool:
        try:
            self.get_wrapper_attr(name)
        except AttributeError:
            return False
        return True

    def get_wrapper_attr(self, name: str) -> Any:
        base_env = self.unwrapped
        return getattr(base_env, name) if hasattr(base_env, name) else base_env.get_attr(name)[0]

    def set_wrapper_attr(self, name: str, value: Any) -> None:
        if hasattr(self.unwrapped, name):
            setattr(self.unwrapped, name, value)
        else:
            self.unwrapped.set_attr(name, value)
