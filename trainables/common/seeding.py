"""Named random streams. Each derives from a seed and a purpose, so none disturbs another."""

import zlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from trainables.common.data import Array

SEED_LIMIT = 2**31 - 1  # ALE takes a signed 32-bit seed
DRAWN_AHEAD = 4096
Draw = Callable[[np.random.Generator, int], Array]
uniform: Draw = np.random.Generator.random
standard_normal: Callable[..., Any] = partial(np.random.Generator.standard_normal, dtype=np.float32)


def gumbel(generator: np.random.Generator, count: int) -> Array:
    return generator.gumbel(size=count).astype(np.float32)


def generator(seed: int, purpose: str, index: int = 0) -> np.random.Generator:
    return np.random.default_rng([zlib.crc32(purpose.encode()), index, seed])


def derive(seed: int, purpose: str, index: int = 0) -> int:
    """Derives a seed for code that makes its own generator."""
    return int(generator(seed, purpose, index).integers(SEED_LIMIT))


def states(generators: Sequence[np.random.Generator]) -> list[Any]:
    return [each.bit_generator.state for each in generators]


def set_states(generators: Sequence[np.random.Generator], saved: Sequence[Any]) -> None:
    for each, state in zip(generators, saved, strict=True):
        each.bit_generator.state = state


class Draws:
    """A stream of numbers from each generator, drawn in bulk to save a call at each step."""

    def __init__(self, generators: Sequence[np.random.Generator], draw: Draw = uniform) -> None:
        self._generators, self._draw = generators, draw
        self._ahead = np.empty((len(generators), 0), np.float32)  # widens to the type drawn
        self._taken = 0

    def take(self, count: int) -> Array:
        """The next `[generator, count]` numbers: by default, uniform in [0, 1)."""
        first = self._taken
        if first + count > self._ahead.shape[1]:
            fresh = [self._draw(each, max(count, DRAWN_AHEAD)) for each in self._generators]
            self._ahead, first = np.concatenate([self._ahead[:, first:], fresh], axis=1), 0
        self._taken = first + count
        return self._ahead[:, first : first + count]

    def state_dict(self) -> dict[str, Any]:
        return {"generators": states(self._generators), "ahead": self._ahead[:, self._taken :]}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        set_states(self._generators, saved["generators"])
        self._ahead, self._taken = saved["ahead"], 0
