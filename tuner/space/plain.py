"""Plain nested data. It imports no library, so that reading a study stays quick."""

from collections.abc import Callable
from typing import Any


def map_children(function: Callable[[Any], Any], data: Any) -> Any:
    """Applies `function` to each item of a list or mapping. Other data is returned as it is."""
    if isinstance(data, dict):
        return {key: function(value) for key, value in data.items()}
    return list(map(function, data)) if isinstance(data, list) else data


def unescape(data: Any) -> Any:
    """Undoes `space.escape`."""
    is_escaped = isinstance(data, dict) and data.keys() == {"value"}
    return data["value"] if is_escaped else map_children(unescape, data)
