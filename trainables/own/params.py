"""The `params` of a user's own code are the keyword arguments of its constructor."""

import inspect
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, Self

from pydantic import TypeAdapter, ValidationError, model_serializer

from trainables.algorithms.params import OffPolicyParams
from trainables.common.data import Spaces
from trainables.common.isolation import isolated
from trainables.common.settings import Integer, Positive, Real, SettingError, refusal, suggest
from trainables.envs.building.lookup import find_code
from trainables.networks.network import Network

OF_THE_LOOP = (
    *("buffer_size", "replay", "hindsight", "learning_starts", "batch_size"),
    *("gamma", "n_steps", "train_freq", "gradient_steps"),
)
OF_A_LEARNER = ("act", "update", "state_dict", "load_state_dict")
OF_A_TRAINER = ("advance", "save", "load")
NUMBERS: dict[str, Any] = {"int": Integer, "float": Real, "bool": bool}
KEY = ("algorithm",)


class OwnParams(OffPolicyParams):
    """Of our own keys, a learner has those of the loop and a whole trainer has none."""

    learning_rate: Positive = 1.0
    name: str = ""
    whole: bool = False
    arguments: dict[str, Any] = {}

    @property
    def code(self) -> Callable[..., Any]:
        return find_code(self.name, KEY)

    def idle_keys(self) -> Iterator[tuple[str, str]]:
        return (pair for pair in super().idle_keys() if pair[0].startswith("replay"))

    def networks(self, spaces: Spaces) -> list[Network]:
        return []

    def resolve(self, spaces: Spaces) -> Self:
        super().resolve(spaces)
        return self

    @model_serializer(mode="wrap")
    def _as_written(self, handler: Any) -> dict[str, Any]:
        fields = handler(self)
        return {key: fields.get(key) for key in OF_THE_LOOP if not self.whole} | self.arguments


@isolated
def is_a_trainer(name: str) -> bool:
    """Raises `SettingError` for what is neither that nor a learner."""
    code = find_code(name, KEY)
    whole = hasattr(code, "advance")
    if missing := [m for m in (OF_A_TRAINER if whole else OF_A_LEARNER) if not hasattr(code, m)]:
        raise SettingError(
            KEY,
            f"{name} lacks {', '.join(missing)}. It must be a class: a learner with "
            f"{', '.join(OF_A_LEARNER)}, or a trainer with {', '.join(OF_A_TRAINER)}",
        )
    if not inspect.signature(code).parameters:
        raise SettingError(KEY, f"{name} must take the task as its constructor's first argument")
    return whole


@isolated
def own_params(name: str, given: Any) -> OwnParams:
    if isinstance(given, OwnParams):
        return given
    if not isinstance(given, dict):
        raise ValueError("must be a mapping")
    whole = is_a_trainer(name)
    _, *taken = inspect.signature(find_code(name, KEY)).parameters.values()
    named = {p.name: p for p in taken if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}
    ours = () if whole else OF_THE_LOOP
    values = {key: _plain(p.default) for key, p in named.items() if _is_plain(p.default)} | given
    problems = [(key, "is required. Add it.") for key, p in named.items() if _lacks(p, values)]
    if not any(p.kind is p.VAR_KEYWORD for p in taken):
        unknown = (key for key in given if key not in (*named, *ours))
        problems += [
            (key, f"{name} takes no such key. {suggest(key, {*named, *ours})}") for key in unknown
        ]
    for key in (key for key in given if key in named and given[key] is not None):
        try:
            values[key] = _as_annotated(given[key], named[key].annotation)
        except ValidationError as error:
            problems.append((key, error.errors()[0]["msg"]))
    if problems:
        raise refusal(name, [((key,), text, given.get(key)) for key, text in problems])
    loop = {"learning_starts": 0, "buffer_size": 1} if whole else {}
    loop |= {key: value for key, value in values.items() if key in ours}
    arguments = {key: value for key, value in values.items() if key in named or key not in ours}
    return OwnParams.model_validate(loop | {"name": name, "whole": whole, "arguments": arguments})


def _lacks(parameter: inspect.Parameter, values: dict[str, Any]) -> bool:
    return parameter.default is parameter.empty and parameter.name not in values


def _as_annotated(value: Any, annotation: Any) -> Any:
    """So that `1e5` is an integer where one is wanted."""
    kind = NUMBERS.get(getattr(annotation, "__name__", str(annotation)))
    return value if kind is None else TypeAdapter(kind).validate_python(value)


def _plain(value: Any) -> Any:
    return json.loads(json.dumps(value, allow_nan=False))


def _is_plain(value: Any) -> bool:
    """A default that a study file can hold is written out, so that an export keeps it."""
    with suppress(TypeError, ValueError):
        return bool(_plain(value) == (list(value) if isinstance(value, tuple) else value))
    return False
