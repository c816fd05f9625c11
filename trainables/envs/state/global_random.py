"""Makes environments that draw from `random` or `numpy.random` repeat too."""

import contextlib
import random
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from trainables.common import seeding


def states() -> Sequence[Any]:
    return random.getstate(), np.random.get_state()


def set_states(both: Sequence[Any]) -> None:
    (version, words, gauss), numpy_state = both
    random.setstate((version, tuple(words), gauss))
    np.random.set_state(tuple(numpy_state))


class GlobalRandom:
    """A private state for the global generators, which is theirs only within `lent`."""

    def __init__(self, seed: int, purpose: str) -> None:
        own = seeding.derive(seed, f"global {purpose}")
        self.states: Sequence[Any] = (
            random.Random(own).getstate(),
            np.random.RandomState(own).get_state(),
        )

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        self._swap()
        try:
            yield
        finally:
            self._swap()

    def _swap(self) -> None:
        incoming, self.states = self.states, states()
        set_states(incoming)
