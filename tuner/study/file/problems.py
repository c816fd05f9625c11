"""Rewrites pydantic's validation errors as messages about a study file."""

from pydantic import ValidationError

from trainables.algorithms import ALGORITHMS
from trainables.common.settings import KeyPath, SettingError

COMMON_MISTAKES: dict[KeyPath, str] = {
    ("params", "dropout"): "is an option of the network. Write network: {dropout: 0.01}.",
    ("optimizer", "eps"): "is RMSprop's. For Adam, set params.adam_eps.",
}


def problems_of(error: ValidationError) -> list[SettingError]:
    problems = []
    for found in error.errors():
        # Parts in angle brackets name the member of a union, which the file does not.
        path = tuple(part for part in found["loc"] if not str(part).startswith("<"))
        message = found["msg"].removeprefix("Value error, ")
        value = found["input"]
        shown = "empty" if value is None else repr(value)[:80]
        if message.startswith("unknown key"):
            message = COMMON_MISTAKES.get(path[-2:]) or _belongs_elsewhere(path) or message
        elif "fractional part" in message:
            message = f"must be a whole number, not {value:.6g}. Search it with int or logint."
        elif message == "Field required":
            message = "is required. Add it."
        elif message.startswith("Input should"):
            wanted = message.removeprefix("Input should").partition(" or instance of")[0]
            message = f"must{wanted.replace('dictionary', 'mapping')}, not {shown}."
            if isinstance(value, list) and path[0] == "params" and isinstance(path[-1], int):
                path = path[:-1]
                message = "is a list of lists. To search over them, write {choice: [[...], [...]]}."
            elif isinstance(value, list) and path[0] == "params":
                message += f" To search over several values, write {{choice: {shown}}}."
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
