"""Gives encoded observations their structure back, as Stable-Baselines3 shows them to a network.

Images are `[channels, height, width]`, discrete values are one-hot, and all are floats.
"""

import math
from collections.abc import Callable, Sequence
from copy import deepcopy
from itertools import groupby
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor

from trainables.common.data import ObservationPart

MAX_EXAMPLE = 1e4  # some spaces are bounded only by the largest float


def structured(parts: Sequence[ObservationPart], flat: Tensor) -> Any:
    """From `[batch, values]`."""
    pieces = (flat.narrow(1, part.start, math.prod(part.shape)) for part in parts)
    shaped = [
        x.reshape(-1, *part.shape).contiguous() for x, part in zip(pieces, parts, strict=True)
    ]
    return _nested(parts, shaped, dict, tuple)


def declared_space(parts: Sequence[ObservationPart]) -> Any:
    spaces = [_space_of(part) for part in parts]
    return _nested(parts, spaces, gym.spaces.Dict, gym.spaces.Tuple)


def examples(parts: Sequence[ObservationPart], count: int, seed: int) -> Any:
    return structured(parts, flat_examples(parts, count, seed))


def flat_examples(parts: Sequence[ObservationPart], count: int, seed: int) -> Tensor:
    """Random observations that lie in their spaces, as an index must."""
    columns = []
    for part in sorted(parts, key=lambda part: part.start):
        (space := _space_of(part)).seed(seed)
        rows = np.array([gym.spaces.flatten(space, space.sample()) for _ in range(count)], float)
        columns.append(rows / 255 if part.space is None else rows.clip(-MAX_EXAMPLE, MAX_EXAMPLE))
    return torch.tensor(np.concatenate(columns, 1), dtype=torch.float32)


def _space_of(part: ObservationPart) -> gym.Space[Any]:
    return (
        gym.spaces.Box(0, 255, part.shape, np.uint8) if part.space is None else deepcopy(part.space)
    )


def _nested(
    parts: Sequence[ObservationPart],
    values: Sequence[Any],
    mapping: Callable[[Any], Any],
    sequence: Callable[[Any], Any],
    depth: int = 0,
) -> Any:
    if len(parts[0].place) == depth:
        return values[0]
    items = []
    for key, run in groupby(zip(parts, values, strict=True), lambda pair: pair[0].place[depth]):
        own_parts, own_values = zip(*run, strict=True)
        items.append((key, _nested(own_parts, own_values, mapping, sequence, depth + 1)))
    return mapping(items) if isinstance(items[0][0], str) else sequence([one for _, one in items])
