"""Addresses the parts of nested `Dict` and `Tuple` spaces, and of their observations."""

from collections.abc import Iterator
from typing import Any

import gymnasium as gym
from gymnasium.spaces import Dict, Tuple

Place = tuple[str | int, ...]
"""The keys that lead to one part."""


def leaves(space: gym.Space[Any], place: Place = ()) -> Iterator[tuple[Place, gym.Space[Any]]]:
    """Yields the parts in the order in which Gymnasium flattens them."""
    if isinstance(space, Dict):
        for key, part in space.spaces.items():
            yield from leaves(part, (*place, key))
    elif isinstance(space, Tuple):
        for index, part in enumerate(space.spaces):
            yield from leaves(part, (*place, index))
    else:
        yield place, space


def part_at(nested: Any, place: Place) -> Any:
    for key in place:
        nested = nested[key]
    return nested


def with_part(nested: Any, place: Place, part: Any) -> Any:
    """A copy of a space or an observation, with `part` at `place`."""
    if not place:
        return part
    key, inner = place[0], with_part(nested[place[0]], place[1:], part)
    if isinstance(key, str):
        items = [(name, inner if name == key else item) for name, item in nested.items()]
        return Dict(items) if isinstance(nested, Dict) else dict(items)
    parts = tuple(inner if index == key else item for index, item in enumerate(nested))
    return Tuple(parts) if isinstance(nested, Tuple) else parts
