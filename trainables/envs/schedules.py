"""Attributes of an environment that change as training goes on."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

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


def follow(env: Any, schedules: Mapping[str, Schedule], progress: float) -> None:
    """An attribute that is an integer stays one, if both ends are whole."""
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
