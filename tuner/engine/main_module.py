"""A digest of the code that a study takes from a script or a notebook, which has no copy."""

import hashlib
import json
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

import gymnasium as gym


def main_digest(study: dict[str, Any]) -> str | None:
    """Covers what the study names in `__main__`, and the functions and constants that this uses."""
    text, names = json.dumps(study), vars(sys.modules["__main__"])
    entries = [spec.entry_point for name, spec in gym.registry.items() if f'"{name}"' in text]
    text += json.dumps([entry for entry in entries if isinstance(entry, str)])
    roots = [value for name, value in list(names.items()) if f'"__main__:{name}"' in text]
    parts = list(_parts([*roots, *filter(callable, entries)], names, set()))
    return hashlib.sha256(repr(parts).encode()).hexdigest() if parts else None


def _parts(values: Any, names: dict[str, Any], seen: set[int]) -> Iterator[object]:
    for value in values:
        if isinstance(value, int | float | str | bytes):
            yield value
        elif isinstance(value, tuple | dict):  # not lists, which are usually logs
            yield from _parts(value.values() if isinstance(value, dict) else value, names, seen)
        elif isinstance(value, CodeType):
            used = tuple(names.get(name) for name in value.co_names)
            yield from _parts([value.co_code, value.co_names, value.co_consts, used], names, seen)
        elif getattr(value, "__module__", None) == "__main__" and id(value) not in seen:
            seen.add(id(value))
            if isinstance(value, FunctionType):
                yield from _parts([value.__code__, value.__defaults__], names, seen)
            elif isinstance(value, type):
                members = {k: v for k, v in vars(value).items() if k != "__firstlineno__"}
                yield from _parts([value.__bases__, members], names, seen)
