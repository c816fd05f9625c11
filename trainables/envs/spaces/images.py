"""Which of Gymnasium's spaces are images, and where in an observation they lie."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, MultiBinary, Tuple

from trainables.common.data import Array, Grid

SMALLEST_GREY_IMAGE = 36  # a smaller two-dimensional array is taken for a table of features
Place = tuple[str | int, ...]


class Layout(NamedTuple):
    shape: tuple[int, ...]
    """`[channels, height, width]`"""
    arrange: Callable[[Any], Array]


def image_layout(space: gym.Space[Any]) -> Layout | None:
    if not (isinstance(space, Box) and space.dtype == np.uint8 and space.high.max() == 255):
        return None
    shape = tuple(map(int, space.shape))
    if len(shape) == 2 and min(shape) >= SMALLEST_GREY_IMAGE:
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
    """Of arrays with rows and columns. `starts` tells where in the vector each part begins."""
    grids = []
    for place, part in leaves(space):
        if isinstance(part, Box | MultiBinary) and 2 <= len(part.shape) <= 4:
            *before, a, b, c = (1, *map(int, part.shape))
            last = len(part.shape) > 2 and (c < a or a == b != c)
            shape = (math.prod(before), a, b, c) if last else (math.prod(before) * a, b, c, 1)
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


def part_at(whole: Any, place: Place) -> Any:
    for key in place:
        whole = whole[key]
    return whole


def with_part(whole: Any, place: Place, part: Any) -> Any:
    """A copy of a space or an observation, with `part` at `place`."""
    if not place:
        return part
    key, inner = place[0], with_part(whole[place[0]], place[1:], part)
    if isinstance(key, str):
        items = [(name, inner if name == key else one) for name, one in whole.items()]
        return Dict(items) if isinstance(whole, Dict) else dict(items)
    parts = tuple(inner if index == key else one for index, one in enumerate(whole))
    return Tuple(parts) if isinstance(whole, Tuple) else parts
