"""Notices observations that would reach a learner as something other than they are."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete

from trainables.common.data import Array
from trainables.envs.spaces.images import Place

Encode = Callable[[Any], Array]

MIN_LOSS = 1e-3
FAINT = 2.0  # below it, cutting off a fraction leaves next to nothing
MAX_FAINT_LOSSES = 16
MAX_WRAPPED_PIXELS = 0.1  # noise may push a few beyond 255
LOOK_EVERY = 16  # observations of another dtype, while nothing is amiss


class ObservationError(ValueError):
    """The environment's observations are not what its space says, in a way that loses them."""


def name_of(place: Place) -> str:
    return "observation" + "".join(f"[{key!r}]" for key in place)


def checked(encode: Encode, space: gym.Space[Any], place: Place, image: bool = False) -> Encode:
    """`encode`, for a part of an observation that is one-hot encoded or cast to its dtype."""
    check: Callable[[Any], None]
    if isinstance(space, Discrete | MultiDiscrete):
        check = _codes(space, place)
    elif isinstance(space, Box | MultiBinary) and np.dtype(space.dtype).kind != "f":
        check = _Casts(np.dtype(space.dtype), place, image)
    else:
        return encode

    def checking(value: Any) -> Array:
        check(value)
        return encode(value)

    return checking


def _codes(space: Discrete | MultiDiscrete, place: Place) -> Callable[[Any], None]:
    """Gymnasium would take a code outside its space for another code."""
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


class _Casts:
    """Cutting 127.5 to 127 is harmless, so a loss counts only where all values are faint.

    An image is judged as a whole, and a vector entry by entry.
    """

    def __init__(self, dtype: np.dtype[Any], place: Place, image: bool) -> None:
        self._dtype, self._place, self._image = dtype, place, image
        self._faint: Any = 0
        self._strong: Any = False
        self._skipped = 0

    def __call__(self, value: Any) -> None:
        if getattr(value, "dtype", None) is self._dtype:
            return
        if self._skipped:
            self._skipped -= 1
            return
        given = np.ravel(value)
        with np.errstate(invalid="ignore"):
            cast = given.astype(self._dtype)
        lost, size = np.abs(cast - given.astype(float)), np.abs(given.astype(float))
        wrapped, lossy = ~(lost <= 1), lost > MIN_LOSS
        if self._image:
            lossy, size = lossy.any(), size.max()
        self._strong |= lossy & (size >= FAINT)
        faint = lossy & ~self._strong
        self._faint = self._faint + faint
        if wrapped.mean() > MAX_WRAPPED_PIXELS * self._image:
            at = wrapped.argmax()
        elif np.max(self._faint * faint) >= MAX_FAINT_LOSSES:
            at = (lost * faint).argmax()
        else:
            self._skipped = 0 if faint.any() else LOOK_EVERY - 1
            return
        mend = "Give whole pixel values from 0 to 255, or declare" if self._image else "Declare"
        raise ObservationError(
            f"the values of the {name_of(self._place)} do not survive its declared {self._dtype}: "
            f"{given[at]:.4g} becomes {cast[at]}. {mend} a Box of float32."
        )
