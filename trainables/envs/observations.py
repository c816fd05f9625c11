"""Brings observations of Gymnasium's spaces into the few forms that learners see."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box

from trainables.data import Array
from trainables.settings import SettingError

SMALLEST_GREY_IMAGE = 36  # a smaller two-dimensional array is taken for a table of features


def observation_encoder(space: gym.Space[Any]) -> tuple[tuple[int, ...], Callable[[Any], Array]]:
    """The shape that learners see, and the function that brings an observation into it."""
    if isinstance(space, Box):
        shape = tuple(map(int, space.shape))
        if space.dtype == np.uint8 and space.high.max() == 255:
            if len(shape) == 2 and min(shape) >= SMALLEST_GREY_IMAGE:
                return (1, *shape), lambda image: np.asarray(image)[None]
            if len(shape) == 3 and shape[2] < shape[0]:
                return (shape[2], *shape[:2]), lambda image: np.transpose(image, (2, 0, 1))
            if len(shape) == 3:
                return shape, np.asarray
            if len(shape) == 4 and shape[3] < shape[1]:  # a stack of colour frames
                folded = (shape[0] * shape[3], *shape[1:3])
                return folded, lambda stack: np.transpose(stack, (0, 3, 1, 2)).reshape(folded)
        return (int(np.prod(shape)),), np.asarray if len(shape) == 1 else np.ravel
    try:
        size = gym.spaces.flatdim(space)
    except (ValueError, NotImplementedError):
        raise SettingError(
            ("id",), f"observations of {space} have no fixed size. Add a wrapper that gives one."
        ) from None
    return (int(size),), lambda value: np.asarray(gym.spaces.flatten(space, value))
