"""The base of every validated section of a study file, and the error for a bad setting."""

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    model_validator,
)
from pydantic_core import (
    CoreSchema,
    InitErrorDetails,
    PydanticCustomError,
    ValidationError,
    core_schema,
)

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
    """A sentence that says what to write instead of a name that is not among `known`."""
    names = sorted(known)
    close = difflib.get_close_matches(word.lower(), names, n=1)
    return f"Did you mean '{close[0]}'?" if close else f"Use one of: {', '.join(names)}."


def install(extra: str) -> str:
    """The command that installs an extra."""
    return f"pip install 'rl-tuner[{extra}]'"


class Settings(BaseModel):
    """A frozen section, which refuses infinite numbers and explains each unknown key."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)
    short_key: ClassVar[str | None] = None
    """The key whose value, if it is a string, may stand for the whole section."""
    if_not_pickled: ClassVar[Mapping[str, Any]] = {}
    """For added fields whose default would change what an earlier pickle does."""

    def __setstate__(self, state: dict[Any, Any]) -> None:
        """Fills in the fields that were added after this was pickled."""
        super().__setstate__(state)
        for name, field in type(self).model_fields.items():
            if name not in self.__dict__:
                default = field.get_default(call_default_factory=True)
                self.__dict__[name] = self.if_not_pickled.get(name, default)

    @classmethod
    def _explain_unknown(cls, key: str) -> str:
        return f"unknown key. {suggest(key, cls.model_fields)}"

    @classmethod
    def _expand(cls, data: Any) -> Any:
        """Turns a section's short form, if it has one, into its mapping."""
        return {cls.short_key: data} if cls.short_key and isinstance(data, str) else data

    @model_validator(mode="wrap")
    @classmethod
    def _expand_and_explain(cls, data: Any, handler: Any) -> Any:
        """Adds the nearest known key to each error from `extra="forbid"`."""
        try:
            return handler(cls._expand(data))
        except ValidationError as error:
            problems = []
            for found in error.errors():
                path, message = found["loc"], found["msg"]
                if found["type"] in ("extra_forbidden", "invalid_key"):
                    path, message = (str(path[0]),), cls._explain_unknown(str(path[0]))
                problems.append((path, message, found["input"]))
            raise validation_error(cls.__name__, problems) from None


def validation_error(title: str, problems: Iterable[tuple[KeyPath, str, Any]]) -> ValidationError:
    """An error for a validator to raise. Each problem is a path, a message and the value there."""
    details = [
        InitErrorDetails(
            type=PydanticCustomError("setting", "{text}", {"text": text}), loc=loc, input=value
        )
        for loc, text, value in problems
    ]
    return ValidationError.from_exception_data(title, details)


@dataclass(frozen=True, eq=False)
class OneOf:
    """Annotates a section that is a name, or a mapping with `name` and that kind's options.

    Its schema is a union of `kinds`, discriminated by name.
    """

    kinds: Mapping[str, type[Settings]]
    default: str

    def __get_pydantic_core_schema__(self, _: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        def tag(value: Any) -> str:
            return f"<{value['name'] if isinstance(value, dict) else value.name}>"

        members = {f"<{name}>": handler.generate_schema(kind) for name, kind in self.kinds.items()}
        union = core_schema.tagged_union_schema(members, tag)
        return core_schema.no_info_before_validator_function(self, union)

    def __call__(self, value: Any) -> Any:
        """Expands the short form, and explains an unknown name."""
        if isinstance(value, Settings):
            return value
        if isinstance(value, list):
            raise ValueError(f"takes one name. To search over several, write {{choice: {value}}}")
        options = value if isinstance(value, dict) else {"name": value}
        name = str(options.get("name", self.default)).lower()
        if name not in self.kinds:
            raise ValueError(f"'{name}' is not available. {suggest(name, self.kinds)}")
        return options | {"name": name}


def switch(value: Any) -> Any:
    name = value.get("name", "") if isinstance(value, dict) else value
    if value is False or str(name).lower() == "none":
        return None
    return {} if value is True else value


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, got {str(value).lower()}")
    return value


def _parse_exponent(value: Any) -> Any:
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
Integer = Annotated[int, BeforeValidator(_parse_exponent)]
Count = Annotated[Integer, Field(ge=1)]
Natural = Annotated[Integer, Field(ge=0)]
Positive = Annotated[Real, Field(gt=0)]
NonNegative = Annotated[Real, Field(ge=0)]
Share = Annotated[Real, Field(ge=0, le=1)]
BelowOne = Annotated[Real, Field(ge=0, lt=1)]
AnyCase = BeforeValidator(lower_case)
Switch = BeforeValidator(switch)
"""Marks an optional section: `false` and `none` leave it out, and `true` takes its defaults."""
