"""Brings observations of Gymnasium's spaces into the few forms that learners see."""

import math
import re
import zlib
from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Text

from trainables.common.data import Array
from trainables.common.settings import SettingError
from trainables.envs.spaces.images import (
    SMALLEST_GREY_IMAGE,
    Layout,
    Place,
    image_layout,
    leaves,
    part_at,
)
from trainables.envs.spaces.validation import checked

WORD_SLOTS = 128
HIGHEST_CODE = 10  # of a MiniGrid cell


class ObservationEncoder(NamedTuple):
    """The shape that learners see, and the function that brings an observation into it."""

    shape: tuple[int, ...]
    encode: Callable[[Any], Array]
    inset: tuple[int, ...] = ()
    """As in `Spaces`."""
    starts: dict[Place, int] | None = None
    """Where in the vector each part begins that is no image."""


def observation_encoder(
    space: gym.Space[Any], flatten: bool = False, strict: bool = False
) -> ObservationEncoder:
    """With `flatten`, images and text within a `Dict` or `Tuple` are so many plain numbers.

    With `strict`, encoding raises `ObservationError` where it would lose an observation.
    """
    if layout := image_layout(space):
        arrange = checked(layout.arrange, space, (), image=True) if strict else layout.arrange
        return ObservationEncoder(layout.shape, arrange)
    if isinstance(space, Box):
        return ObservationEncoder(
            (math.prod(space.shape),), np.asarray if len(space.shape) == 1 else np.ravel
        )
    parts = dict(leaves(space))
    images = {} if flatten else _images(parts)
    inset = _side_by_side(list(images.values()))
    encoders = {place: layout.arrange for place, layout in images.items()}
    starts, size = {}, math.prod(inset) if inset else 0
    for place, part in parts.items():
        if place not in images:
            starts[place], (width, encoders[place]) = size, _features(part, flatten)
            size += width
        if strict:
            encoders[place] = checked(encoders[place], part, place, bool(image_layout(part)))

    def encode(whole: Any) -> Array:
        pieces = [np.ravel(own(part_at(whole, place))) for place, own in encoders.items()]
        return np.concatenate(pieces)

    if not starts:
        return ObservationEncoder(inset, lambda whole: encode(whole).reshape(inset))
    return ObservationEncoder((size,), encode, inset, starts)


def _images(parts: dict[Place, gym.Space[Any]]) -> dict[Place, Layout]:
    images = {place: layout for place, part in parts.items() if (layout := image_layout(part))}
    grid = images.get(("image",))
    if grid and grid.shape[1] < SMALLEST_GREY_IMAGE and any(map(_is_mission, parts.values())):
        images["image",] = Layout(grid.shape, lambda seen: _spread(grid.arrange(seen)))
    return images


def _spread(image: Array) -> Array:
    """MiniGrid's codes would be all but black. Its pixels, which have the same space, stay."""
    return image * (255 // HIGHEST_CODE) if image.max() <= HIGHEST_CODE else image


def _side_by_side(layouts: list[Layout]) -> tuple[int, ...]:
    sizes = {layout.shape[1:] for layout in layouts}
    if len(sizes) > 1:
        told = " and ".join(f"{height}x{width}" for height, width in sorted(sizes))
        raise SettingError(("id",), f"its images are {told}. Give screen_size, or flatten: true.")
    return (sum(layout.shape[0] for layout in layouts), *sizes.pop()) if sizes else ()


def _features(space: gym.Space[Any], flatten: bool) -> tuple[int, Callable[[Any], Array]]:
    if _is_mission(space) or (isinstance(space, Text) and not flatten):
        return WORD_SLOTS, _words
    try:
        size = int(gym.spaces.flatdim(space))
    except (ValueError, NotImplementedError):
        raise SettingError(
            ("id",), f"observations of {space} have no fixed size. Add a wrapper that gives one."
        ) from None
    return size, lambda value: np.asarray(gym.spaces.flatten(space, value))


def _is_mission(space: gym.Space[Any]) -> bool:
    return any(kind.__name__ == "MissionSpace" for kind in type(space).__mro__)


@lru_cache(maxsize=4096)
def _words(text: str) -> Array:
    """Hashed, so that no vocabulary is needed. Pairs tell which colour goes with which thing."""
    words, slots = re.findall(r"\w+", text.lower()), np.zeros(WORD_SLOTS, np.float32)
    for term in (*words, *map(" ".join, pairwise(words))):
        slots[zlib.crc32(term.encode()) % WORD_SLOTS] = 1
    return slots
