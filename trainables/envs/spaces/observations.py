"""Encodes observations of any Gymnasium space as the vector or image that learners take."""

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
from trainables.envs.spaces.images import MIN_GREY_SIDE, Layout, image_layout
from trainables.envs.spaces.nested import Place, leaves, part_at
from trainables.envs.spaces.validation import validated

WORD_SLOTS = 128
MAX_CELL_CODE = 10  # of a MiniGrid cell


class ObservationEncoder(NamedTuple):
    shape: tuple[int, ...]
    encode: Callable[[Any], Array]
    inset: tuple[int, ...] = ()
    """The shape of an image at the start of the vector, as in `Spaces`."""
    starts: dict[Place, int] | None = None
    """The offset in the vector of each part that is not an image."""


def observation_encoder(
    space: gym.Space[Any], flatten: bool = False, strict: bool = False
) -> ObservationEncoder:
    """`flatten` treats images and text within a `Dict` or `Tuple` as plain numbers.

    With `strict`, encoding raises `ObservationError` if it would lose information.
    """
    if layout := image_layout(space):
        arrange = layout.channels_first
        return ObservationEncoder(layout.shape, validated(arrange, space) if strict else arrange)
    if isinstance(space, Box):
        flat: Any = np.asarray if len(space.shape) == 1 else np.ravel
        return ObservationEncoder((math.prod(space.shape),), flat)
    parts = dict(leaves(space))
    layouts = {} if flatten else _image_layouts(parts)
    inset = _joint_image_shape(list(layouts.values()))
    encoders = {place: layout.channels_first for place, layout in layouts.items()}
    starts, size = {}, math.prod(inset) if inset else 0
    for place, part in parts.items():
        if place not in layouts:
            starts[place], (width, encoders[place]) = size, _features(part, flatten)
            size += width
        if strict:
            encoders[place] = validated(encoders[place], part, place)

    def encode(observation: Any) -> Array:
        return np.concatenate([np.ravel(f(part_at(observation, at))) for at, f in encoders.items()])

    if not starts:
        return ObservationEncoder(inset, lambda observation: encode(observation).reshape(inset))
    return ObservationEncoder((size,), encode, inset, starts)


def _image_layouts(parts: dict[Place, gym.Space[Any]]) -> dict[Place, Layout]:
    layouts = {place: layout for place, part in parts.items() if (layout := image_layout(part))}
    grid = layouts.get(("image",))
    if grid and grid.shape[1] < MIN_GREY_SIDE and any(map(_is_mission, parts.values())):
        layouts["image",] = Layout(grid.shape, lambda cells: _brighten(grid.channels_first(cells)))
    return layouts


def _brighten(image: Array) -> Array:
    """Scales MiniGrid's cell codes up to 255. Its real pixels have the same space, and are kept."""
    return image * (255 // MAX_CELL_CODE) if image.max() <= MAX_CELL_CODE else image


def _joint_image_shape(layouts: list[Layout]) -> tuple[int, ...]:
    sizes = {layout.shape[1:] for layout in layouts}
    if len(sizes) > 1:
        listed = " and ".join(f"{height}x{width}" for height, width in sorted(sizes))
        raise SettingError(("id",), f"its images are {listed}. Give screen_size, or flatten: true.")
    return (sum(layout.shape[0] for layout in layouts), *sizes.pop()) if sizes else ()


def _features(space: gym.Space[Any], flatten: bool) -> tuple[int, Callable[[Any], Array]]:
    if _is_mission(space) or (isinstance(space, Text) and not flatten):
        return WORD_SLOTS, _hash_words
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
def _hash_words(text: str) -> Array:
    """Hashes words, so that no vocabulary is needed, and word pairs, which keep "red key" whole."""
    words, slots = re.findall(r"\w+", text.lower()), np.zeros(WORD_SLOTS, np.float32)
    for term in (*words, *map(" ".join, pairwise(words))):
        slots[zlib.crc32(term.encode()) % WORD_SLOTS] = 1
    return slots
