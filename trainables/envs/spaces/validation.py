"""Detects observations that encoding would corrupt, because they do not fit their space."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete

from trainables.common.data import Array
from trainables.envs.spaces.images import image_layout
from trainables.envs.spaces.nested import Place

Encode = Callable[[Any], Array]

MIN_LOSS = 1e-3
SMALL_VALUE = 2.0  # below this, truncating to an integer leaves almost no information
MAX_SMALL_LOSSES = 16
MAX_OVERFLOWING_PIXELS = 0.1  # as a fraction: noise may push a few beyond 255
CHECK_INTERVAL = 16  # in observations of another dtype, while none looks wrong


class ObservationError(ValueError):
    """An observation does not fit its space, in a way that loses its information."""


def name_of(place: Place) -> str:
    return "observation" + "".join(f"[{key!r}]" for key in place)


def validated(encode: Encode, space: gym.Space[Any], place: Place = ()) -> Encode:
    """Adds a check to `encode` if it one-hot encodes its input or casts it to integers."""
    check: Callable[[Any], None]
    if isinstance(space, Discrete | MultiDiscrete):
        check = _range_check(space, place)
    elif isinstance(space, Box | MultiBinary) and np.dtype(space.dtype).kind != "f":
        check = _CastCheck(np.dtype(space.dtype), place, bool(image_layout(space)))
    else:
        return encode

    def check_and_encode(value: Any) -> Array:
        check(value)
        return encode(value)

    return check_and_encode


def _range_check(space: Discrete | MultiDiscrete, place: Place) -> Callable[[Any], None]:
    """Gymnasium's one-hot encoding would silently turn a code outside the space into another."""
    single = isinstance(space, Discrete)
    sizes = space.n if isinstance(space, Discrete) else space.nvec
    low, high = np.ravel(space.start).tolist(), np.ravel(space.start + sizes.astype(int)).tolist()

    def check(value: Any) -> None:
        if single and low[0] <= value < high[0]:
            return
        codes = np.ravel(value).tolist()
        if not all(a <= code < b for a, code, b in zip(low, codes, high, strict=True)):
            raise ObservationError(
                f"the {name_of(place)}, {value}, is not in its space, {space}. "
                "Give the space the start and the size of the codes."
            )

    return check


class _CastCheck:
    """Refuses overflow, and truncation where all values are small: 127.5 to 127 is harmless.

    An image is judged as a whole, and a vector entry by entry.
    """

    def __init__(self, dtype: np.dtype[Any], place: Place, image: bool) -> None:
        self._dtype, self._place, self._image = dtype, place, image
        self._small_losses: Any = 0
        self._has_large_values: Any = False
        self._to_skip = 0

    def __call__(self, value: Any) -> None:
        if getattr(value, "dtype", None) is self._dtype:
            return
        if self._to_skip:
            self._to_skip -= 1
            return
        given = np.ravel(value)
        with np.errstate(invalid="ignore"):
            cast = given.astype(self._dtype)
        loss, size = np.abs(cast - given.astype(float)), np.abs(given.astype(float))
        overflows, lossy = ~(loss <= 1), loss > MIN_LOSS
        if self._image:
            lossy, size = lossy.any(), size.max()
        self._has_large_values |= lossy & (size >= SMALL_VALUE)
        small = lossy & ~self._has_large_values
        self._small_losses = self._small_losses + small
        if overflows.mean() > MAX_OVERFLOWING_PIXELS * self._image:
            index = overflows.argmax()
        elif np.max(self._small_losses * small) >= MAX_SMALL_LOSSES:
            index = (loss * small).argmax()
        else:
            self._to_skip = 0 if small.any() else CHECK_INTERVAL - 1
            return
        fix = "Give whole pixel values from 0 to 255, or declare" if self._image else "Declare"
        raise ObservationError(
            f"the values of the {name_of(self._place)} do not survive its declared {self._dtype}: "
            f"{given[index]:.4g} becomes {cast[index]}. {fix} a Box of float32."
        )
