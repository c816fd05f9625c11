"""Converts actions between Gymnasium's spaces and learners' indices or vectors in [-1, 1]."""

from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete

from trainables.common.data import Array, MaskLayout
from trainables.common.settings import SettingError


class ActionCodec(NamedTuple):
    discrete: bool
    size: int
    decode: Callable[[Any], Any]
    encode: Callable[[Any], Any]
    """Maps an action of the environment to the nearest that a learner can give."""
    branches: tuple[int, ...] = ()


def action_codec(space: gym.Space[Any], table: list[list[float]] | None) -> ActionCodec:
    if table:
        rows = [_table_action(space, row, number) for number, row in enumerate(table)]

        def nearest(action: Any) -> Any:
            return np.square(np.subtract(table, np.ravel(action))).sum(1).argmin()

        return ActionCodec(True, len(rows), lambda action: rows[action].copy(), nearest)
    if isinstance(space, Discrete):
        start = int(space.start)
        return ActionCodec(
            True, int(space.n), lambda a: int(a) + start, lambda a: np.int64(a).item() - start
        )
    if isinstance(space, MultiDiscrete):
        return _multi_discrete(space, space.nvec, space.start)
    if isinstance(space, MultiBinary):
        return _multi_discrete(space, np.full(space.shape, 2), np.zeros(space.shape, int))
    if isinstance(space, Box) and np.issubdtype(space.dtype, np.floating):
        return _continuous(space)
    raise SettingError(
        ("id",),
        f"actions of {space} are not supported. "
        "Add a wrapper that makes them Discrete, MultiDiscrete or a Box of floats.",
    )


def mask_layout(
    space: gym.Space[Any], table: list[list[float]] | None, wanted: bool | None
) -> MaskLayout | None:
    if isinstance(space, Discrete):
        columns = tuple(int(row[0] - space.start) for row in table or ())
        return MaskLayout(int(space.n), columns, wanted)
    if isinstance(space, MultiDiscrete | MultiBinary) and not table:
        return MaskLayout(action_codec(space, None).size, (), wanted)
    return None


def _table_action(space: gym.Space[Any], row: list[float], number: int) -> Any:
    if space.shape is not None and len(row) == np.prod(space.shape):
        action = np.array(row).astype(space.dtype).reshape(space.shape)[()]
        if np.allclose(np.ravel(action), row, rtol=1e-3) and space.contains(action):
            return action
    raise SettingError(("action_table", number), f"{row} is no action of {space}. Correct the row.")


def _multi_discrete(space: gym.Space[Any], sizes: Array, starts: Array) -> ActionCodec:
    def decode(action: Array) -> Array:
        return np.asarray(action.reshape(sizes.shape) + starts, space.dtype)

    def encode(action: Any) -> Array:
        return np.ravel(np.reshape(action, sizes.shape) - starts).astype(np.int64)

    return ActionCodec(True, int(sizes.sum()), decode, encode, tuple(sizes.ravel().tolist()))


def _continuous(space: Box) -> ActionCodec:
    if not space.is_bounded():
        raise SettingError(
            ("id",), f"the actions, {space}, are unbounded. Give the Box a finite low and high."
        )
    low, high = space.low.astype(np.float64).ravel(), space.high.astype(np.float64).ravel()
    middle, radius = high / 2 + low / 2, high / 2 - low / 2

    def decode(action: Array) -> Array:
        clipped: Array = np.minimum(np.maximum(middle + radius * action, low), high)
        return clipped.astype(space.dtype).reshape(space.shape)

    def encode(action: Any) -> Array:
        scaled = (np.reshape(action, low.size) - middle) / np.where(radius > 0, radius, 1)
        return np.asarray(scaled.clip(-1, 1), np.float32)

    return ActionCodec(False, low.size, decode, encode)
