"""Paths of keys and list indices into nested data, such as `("env", "wrappers", 0)`."""

from collections.abc import Iterable
from functools import reduce
from operator import getitem
from typing import Any


def dotted(path: Iterable[str | int]) -> str:
    return ".".join(map(str, path))


def value_at(data: Any, path: Iterable[str | int]) -> Any:
    """None if there is nothing at `path`."""
    try:
        return reduce(getitem, path, data)
    except (LookupError, TypeError):
        return None


def first_key(mapping: dict[str, Any], parts: tuple[str, ...]) -> tuple[str, tuple[str, ...]]:
    """The longest key of `mapping` that `parts` begin with, and the rest. Keys may hold dots."""
    sizes = (size for size in range(len(parts), 1, -1) if ".".join(parts[:size]) in mapping)
    size = next(sizes, 1)
    return ".".join(parts[:size]), parts[size:]
