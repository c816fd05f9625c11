"""The base of every validated section of a study file, and the error for a bad setting."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic_core import InitErrorDetails, PydanticCustomError, ValidationError

KeyPath = tuple[str | int, ...]


class SettingError(ValueError):
    """A setting that cannot work. `path` leads to it from the top of the study file."""

    def __init__(self, path: KeyPath, message: str) -> None:
        super().__init__(path, message)
        self.path = path
        self.message = message

    def __str__(self) -> str:
        return f"{'.'.join(map(str, self.path))}: {self.message}"


def suggest(word: str, known: Iterable[str]) -> str:
    """The mend for a name that is not among `known`."""
    names = sorted(known)
    close = difflib.get_close_matches(word.lower(), names, n=1)
    return f"Did you mean '{close[0]}'?" if close else f"Use one of: {', '.join(names)}."


def install(extra: str) -> str:
    """The mend for a missing extra."""
    return f"pip install 'rl-tuner[{extra}]'"


class Settings(BaseModel):
    """Frozen, finite, and with a suggestion for each unknown key."""

    model_config = ConfigDict(extra="ignore", frozen=True, allow_inf_nan=False, defer_build=True)

    def __setstate__(self, state: dict[Any, Any]) -> None:
        """A pickled policy lacks the settings that were added after it was stored."""
        super().__setstate__(state)
        for name, field in type(self).model_fields.items():
            if name not in self.__dict__:
                self.__dict__[name] = field.get_default(call_default_factory=True)

    @classmethod
    def _explain_unknown(cls, key: str) -> str:
        return f"unknown key. {suggest(key, cls.model_fields)}"

    @classmethod
    def _expand(cls, data: Any) -> Any:
        """Turn a section's short form, if it has one, into its mapping."""
        return data

    @model_validator(mode="wrap")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any, handler: Any) -> Any:
        data = cls._expand(data)
        unknown = [k for k in data if k not in cls.model_fields] if isinstance(data, dict) else []
        if not unknown:
            return handler(data)
        found = [((str(key),), cls._explain_unknown(str(key)), data[key]) for key in unknown]
        try:
            handler(data)
        except ValidationError as error:
            found += [(e["loc"], e["msg"], e["input"]) for e in error.errors()]  # type: ignore[misc]
        raise refusal(cls.__name__, found)


def refusal(title: str, problems: Iterable[tuple[KeyPath, str, Any]]) -> ValidationError:
    """For a validator to raise. Each problem is a place, a message and the value there."""
    details = [
        InitErrorDetails(
            type=PydanticCustomError("setting", "{text}", {"text": text}), loc=loc, input=value
        )
        for loc, text, value in problems
    ]
    return ValidationError.from_exception_data(title, details)


def named(value: Any, kinds: Mapping[str, type[Settings]], default: str) -> Any:
    """A section that is a name, or a mapping with `name` and that kind's options."""
    if isinstance(value, Settings):
        return value
    if isinstance(value, list):
        raise ValueError(f"takes one name. To search over several, write {{choice: {value}}}")
    options = value if isinstance(value, dict) else {"name": value}
    name = str(options.get("name", default)).lower()
    if name not in kinds:
        raise ValueError(f"'{name}' is not available. {suggest(name, kinds)}")
    return kinds[name].model_validate(options | {"name": name})


def switch(value: Any) -> Any:
    name = value.get("name", "") if isinstance(value, dict) else value
    if value is False or str(name).lower() == "none":
        return None
    return {} if value is True else value


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, got {str(value).lower()}")
    return value


def _whole(value: Any) -> Any:
    """Lets a quoted `1e5` be an integer, as the bare one is."""
    if isinstance(value, str) and "e" in value.lower():
        try:
            return float(value)
        except ValueError:
            return value
    return _not_boolean(value)


def listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def lower_case(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


Real = Annotated[float, BeforeValidator(_not_boolean)]
Integer = Annotated[int, BeforeValidator(_whole)]
Count = Annotated[Integer, Field(ge=1)]
Natural = Annotated[Integer, Field(ge=0)]
Positive = Annotated[Real, Field(gt=0)]
NonNegative = Annotated[Real, Field(ge=0)]
Share = Annotated[Real, Field(ge=0, le=1)]
BelowOne = Annotated[Real, Field(ge=0, lt=1)]
AnyCase = BeforeValidator(lower_case)
Switch = BeforeValidator(switch)
"""For a section that may be None: `false` and `none` leave it out, `true` takes its defaults."""
