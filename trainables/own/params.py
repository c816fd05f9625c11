"""The `params` of a user's own code are the keyword arguments of its constructor."""

import inspect
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, Self

from pydantic import TypeAdapter, ValidationError, model_serializer

from trainables.algorithms.params import OffPolicyParams, Params
from trainables.common.data import Spaces
from trainables.common.isolation import isolated
from trainables.common.settings import (
    Integer,
    Positive,
    Real,
    SettingError,
    suggest,
    validation_error,
)
from trainables.common.user_code import find_code

LOOP_KEYS = (
    *("buffer_size", "replay", "hindsight", "learning_starts", "batch_size"),
    *("gamma", "n_steps", "train_freq", "gradient_steps"),
)
LEARNER_METHODS = ("act", "update", "state_dict", "load_state_dict")
TRAINER_METHODS = ("advance", "save", "load")
NUMBERS: dict[str, TypeAdapter[Any]] = {
    "int": TypeAdapter(Integer),
    "float": TypeAdapter(Real),
    "bool": TypeAdapter(bool),
}
KEY = ("algorithm",)


class OwnCodeParams(Params):
    """The params of a user's class. A trainer has nothing more."""

    name: str = ""
    whole: bool = False
    arguments: dict[str, Any] = {}

    @property
    def code(self) -> Callable[..., Any]:
        return find_code(self.name, KEY)

    @model_serializer(mode="wrap")
    def _as_written(self, handler: Any) -> dict[str, Any]:
        fields = handler(self)
        return {key: fields.get(key) for key in LOOP_KEYS if not self.whole} | self.arguments


class OwnParams(OwnCodeParams, OffPolicyParams):
    """A user's learner also takes `LOOP_KEYS`, for the built-in loop and replay."""

    learning_rate: Positive = 1.0

    def unused_keys(self) -> Iterator[tuple[str, str]]:
        return (pair for pair in super().unused_keys() if pair[0].startswith("replay"))

    def resolve(self, spaces: Spaces) -> Self:
        super().resolve(spaces)  # for its checks
        return self


@isolated
def is_trainer(name: str) -> bool:
    """Raises `SettingError` if `name` is neither a trainer nor a learner."""
    code = find_code(name, KEY)
    whole = hasattr(code, "advance")
    methods = TRAINER_METHODS if whole else LEARNER_METHODS
    if missing := [method for method in methods if not hasattr(code, method)]:
        raise SettingError(
            KEY,
            f"{name} lacks {', '.join(missing)}. It must be a class: a learner with "
            f"{', '.join(LEARNER_METHODS)}, or a trainer with {', '.join(TRAINER_METHODS)}",
        )
    if not _parameters(code):
        raise SettingError(KEY, f"{name} must take the task as its constructor's first argument")
    return whole


@isolated
def own_params(name: str, given: Any) -> OwnCodeParams:
    if isinstance(given, OwnCodeParams):
        return given
    if not isinstance(given, dict):
        raise ValueError("must be a mapping")
    whole = is_trainer(name)
    _, *parameters = _parameters(find_code(name, KEY))
    named = {p.name: p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}
    loop_keys = () if whole else LOOP_KEYS
    values = {key: _plain(p.default) for key, p in named.items() if _is_plain(p.default)} | given
    required = (key for key, p in named.items() if p.default is p.empty)
    problems = [(key, "is required. Add it.") for key in required if key not in given]
    if not any(p.kind is p.VAR_KEYWORD for p in parameters):
        known = {*named, *loop_keys}
        for key in (key for key in given if key not in known):
            problems.append((key, f"{name} takes no such key. {suggest(key, known)}"))
    for key in (key for key in given if key in named and given[key] is not None):
        try:
            values[key] = _as_annotated(given[key], named[key].annotation)
        except ValidationError as error:
            problems.append((key, error.errors()[0]["msg"]))
    if problems:
        raise validation_error(name, [((key,), text, given.get(key)) for key, text in problems])
    loop = {key: value for key, value in values.items() if key in loop_keys}
    arguments = {key: value for key, value in values.items() if key in named or key not in loop}
    kind = OwnCodeParams if whole else OwnParams
    return kind.model_validate(loop | {"name": name, "whole": whole, "arguments": arguments})


@lru_cache(maxsize=16)
def _parameters(code: Callable[..., Any]) -> tuple[inspect.Parameter, ...]:
    """Cached, as every configuration that a searcher weighs is validated against them."""
    return tuple(inspect.signature(code).parameters.values())


def _as_annotated(value: Any, annotation: Any) -> Any:
    """Converts a number to its parameter's type, so that `1e5` can be an integer."""
    kind = NUMBERS.get(getattr(annotation, "__name__", str(annotation)))
    return value if kind is None else kind.validate_python(value)


def _plain(value: Any) -> Any:
    return json.loads(json.dumps(value, allow_nan=False))


def _is_plain(value: Any) -> bool:
    """Whether a study file can hold this default. It is then written out, for exports to keep."""
    with suppress(TypeError, ValueError):
        return bool(_plain(value) == (list(value) if isinstance(value, tuple) else value))
    return False
