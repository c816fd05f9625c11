"""Recognises images and grids among observations."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, MultiBinary

from trainables.common.data import Array, Grid
from trainables.envs.spaces.nested import Place, leaves

MIN_GREY_SIDE = 36  # a smaller two-dimensional array is taken for a table of features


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
