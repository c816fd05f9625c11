"""Recognises image spaces, and addresses the parts of nested observations."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, MultiBinary, Tuple

from trainables.common.data import Array, Grid

MIN_GREY_SIDE = 36  # a smaller two-dimensional array is taken for a table of features
Place = tuple[str | int, ...]
"""The keys that lead to one part of a nested `Dict` or `Tuple`."""


class Layout(NamedTuple):
    shape: tuple[int, ...]
    """`[channels, height, width]`"""
    channels_first: Callable[[Any], Array]


def image_layout(space: gym.Space[Any]) -> Layout | None:
    if not (isinstance(space, Box) and space.dtype == np.uint8 and space.high.max() == 255):
        return None
    shape = tuple(map(int, space.shape))
    if len(shape) == 2 and min(shape) >= MIN_GREY_SIDE:
        return Layout((1, *shape), lambda image: np.asarray(image)[None])
    if len(shape) == 3 and shape[2] < shape[0]:
        return Layout((shape[2], *shape[:2]), lambda image: np.transpose(image, (2, 0, 1)))
    if len(shape) == 3:
        return Layout(shape, np.asarray)
    if len(shape) == 4 and shape[3] < shape[1]:  # a stack of frames
        folded = (shape[0] * shape[3], *shape[1:3])
        return Layout(folded, lambda stack: np.transpose(stack, (0, 3, 1, 2)).reshape(folded))
    return None


def largest_grid(space: gym.Space[Any], starts: dict[Place, int]) -> Grid | None:
    """The largest part with rows and columns. `starts` has the offset of each flattened part."""
    grids = []
    for place, part in leaves(space):
        if isinstance(part, Box | MultiBinary) and 2 <= len(part.shape) <= 4:
            *before, a, b, c = (1, *map(int, part.shape))
            channels_last = len(part.shape) > 2 and (c < a or a == b != c)
            frames = math.prod(before)
            shape = (frames, a, b, c) if channels_last else (frames * a, b, c, 1)
            grids.append(Grid(starts[place], *shape))
    return max(grids, key=lambda grid: math.prod(grid.image), default=None)


def leaves(space: gym.Space[Any], place: Place = ()) -> Iterator[tuple[Place, gym.Space[Any]]]:
    """The parts of nested `Dict`s and `Tuple`s, in the order in which Gymnasium flattens them."""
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
