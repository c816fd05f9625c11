"""Changes attributes of an environment as training progresses, as in a curriculum."""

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
    def _check_sign(self) -> Self:
        if self.shape == "exponential" and self.start * self.end <= 0:
            raise ValueError("cannot be exponential through zero. Move an end, or make it linear")
        return self

    def at(self, progress: float) -> float:
        elapsed = progress / self.fraction
        if elapsed >= 1:
            return self.end
        if self.shape == "linear":
            return self.start + elapsed * (self.end - self.start)
        return float(self.start * (self.end / self.start) ** elapsed)


Schedules = Mapping[str, Schedule] | None


class ScheduleClock:
    """Applies schedules by step count. Without `progress_per_step` it leaves attributes alone."""

    def __init__(self, schedules: Schedules, progress_per_step: float | None) -> None:
        self.schedules = schedules if progress_per_step else None
        self._progress_per_step = progress_per_step or 0.0

    def apply(self, env: Any, step: int) -> None:
        apply_schedules(env, self.schedules, step * self._progress_per_step)


def apply_schedules(env: Any, schedules: Schedules, progress: float) -> None:
    """Sets each scheduled attribute. An integer stays an integer if both ends are whole."""
    for name, schedule in (schedules or {}).items():
        base_env = getattr(env, "unwrapped", env)
        try:
            current = _get_attribute(env, base_env, name)
        except AttributeError:
            hint = suggest(name, (key for key in vars(base_env) if not key.startswith("_")))
            message = f"the environment has no such attribute once it is built. {hint}"
            raise SettingError(("schedules", name), message) from None
        whole = isinstance(current, int) and schedule.start % 1 == schedule.end % 1 == 0
        value = schedule.at(progress)
        _set_attribute(env, base_env, name, round(value) if whole else value)


def _get_attribute(env: Any, base_env: Any, name: str) -> Any:
    """Looks through wrappers, and into the sub-environments of a vector environment."""
    if isinstance(env, gym.Env):
        return env.get_wrapper_attr(name)
    return getattr(base_env, name) if hasattr(base_env, name) else base_env.get_attr(name)[0]


def _set_attribute(env: Any, base_env: Any, name: str, value: float) -> None:
    if isinstance(env, gym.Env):
        env.set_wrapper_attr(name, value)
    elif hasattr(base_env, name):
        setattr(base_env, name, value)
    else:
        base_env.set_attr(name, value)
    # Shimmy forwards reads to an environment of the old Gym, but not writes.
    old = vars(base_env).get("gym_env")
    while old is not None and name not in vars(old) and "env" in vars(old):
        old = old.env
    if hasattr(old, name):
        setattr(old, name, value)
