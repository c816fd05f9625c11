"""Makes environments reproducible that draw from the global `random` or `numpy.random`."""

import contextlib
import random
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from trainables.common import seeding


def states() -> Sequence[Any]:
    return random.getstate(), np.random.get_state()


def set_states(saved: Sequence[Any]) -> None:
    (version, words, gauss), numpy_state = saved
    random.setstate((version, tuple(words), gauss))
    np.random.set_state(tuple(numpy_state))


def seed_globals(seed: int, purpose: str) -> None:
    set_states(GlobalRandom(seed, purpose).states)


def _words(saved: Sequence[Any]) -> list[int]:
    (_, python_words, _), (_, numpy_words, position, *_) = saved
    return [*python_words, *numpy_words.tolist(), position]


class GlobalRandom:
    """A private state of the global generators, which is swapped in within `active`."""

    def __init__(self, seed: int, purpose: str) -> None:
        derived = seeding.derive(seed, f"global {purpose}")
        python, numpy = random.Random(derived), np.random.RandomState(derived)
        self.states: Sequence[Any] = (python.getstate(), numpy.get_state())
        self._initial = self.states

    @property
    def was_used(self) -> bool:
        return _words(self.states) != _words(self._initial)

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        outer = states()
        set_states(self.states)
        try:
            yield
        finally:
            self.states = states()
            set_states(outer)
