"""Words pydantic's findings as problems in a study file."""

from typing import Any

from pydantic import ValidationError

from trainables.algorithms import ALGORITHMS
from trainables.settings import KeyPath, SettingError


def problems_of(error: ValidationError) -> list[SettingError]:
    problems = []
    for found in error.errors():
        # Parts in angle brackets name the member of a union, which the file does not.
        path = tuple(part for part in found["loc"] if not str(part).startswith("<"))
        message = found["msg"].removeprefix("Value error, ")
        value = found["input"]
        if message.startswith("unknown key"):
            message = _belongs_elsewhere(path) or message
        elif "fractional part" in message:
            message = f"must be a whole number, not {value:.6g}. Search it with int or logint."
        elif message == "Field required":
            message = "is required. Add it."
        elif message.startswith("Input should"):
            message = f"must{message.removeprefix('Input should')}, not {_spelt(value)}."
            message = message.partition(" or instance of")[0].replace("dictionary", "mapping")
            if isinstance(value, list) and path[0] == "params":
                message += f" To search over several values, write {{choice: {_spelt(value)}}}."
        problems.append(SettingError(path, message if message[-1] in ".?" else f"{message}."))
    return problems


def _belongs_elsewhere(path: KeyPath) -> str | None:
    owners = [
        name for name, kind in ALGORITHMS.items() if path[-1] in kind.params_type.model_fields
    ]
    if owners and len(path) == 1:
        return "unknown key here. Move it under params."
    if owners and path[:-1] == ("params",):
        return f"unknown key for this algorithm: it belongs to {' and '.join(owners)}. Remove it."
    return None


def _spelt(value: Any) -> str:
    return "empty" if value is None else repr(value)[:80]
