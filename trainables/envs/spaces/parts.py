"""Describes where each part of an observation lies once it is encoded."""

import math
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete

from trainables.common.data import ObservationPart
from trainables.envs.spaces.images import image_layout
from trainables.envs.spaces.nested import leaves
from trainables.envs.spaces.observations import ObservationEncoder


def parts_of(space: gym.Space[Any], encoder: ObservationEncoder) -> Iterator[ObservationPart]:
    """Each space is a new one of Gymnasium's own, so that it unpickles without a user's code."""
    starts, image_start = encoder.starts or {}, 0
    ends = dict(zip(starts, [*starts.values(), encoder.shape[0]][1:], strict=True))
    for place, part in leaves(space):
        start = starts.get(place, 0)
        if place not in starts and (layout := image_layout(part)):
            yield ObservationPart(place, image_start, layout.shape)
            image_start += math.prod(layout.shape)
            continue
        shape: tuple[int, ...] = (ends.get(place, encoder.shape[0]) - start,)
        plain: gym.Space[Any]
        if isinstance(part, Box):
            shape, plain = part.shape, Box(part.low, part.high, dtype=part.low.dtype.type)
        elif isinstance(part, MultiBinary):
            shape, plain = part.shape, MultiBinary(part.n)
        elif isinstance(part, Discrete):
            plain = Discrete(part.n, start=part.start)
        elif isinstance(part, MultiDiscrete):
            plain = MultiDiscrete(part.nvec, start=part.start)
        else:
            plain = Box(0, 1, shape, np.float32)
        yield ObservationPart(place, start, shape, plain)
