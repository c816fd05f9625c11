"""Makes environments that draw from `random` or `numpy.random` repeat too."""

import contextlib
import random
from collections.abc import Iterator
from typing import Any

import numpy as np

from trainables import seeding


class GlobalRandom:
    """A private state for the global generators, which is theirs only within `lent`."""

    def __init__(self, seed: int, purpose: str) -> None:
        own = seeding.derive(seed, f"global {purpose}")
        self._states: tuple[Any, Any] = (
            random.Random(own).getstate(),
            np.random.RandomState(own).get_state(),
        )

    @contextlib.contextmanager
    def lent(self) -> Iterator[None]:
        self._swap()
        try:
            yield
        finally:
            self._swap()

    def _swap(self) -> None:
        incoming, self._states = self._states, (random.getstate(), np.random.get_state())
        random.setstate(incoming[0])
        np.random.set_state(incoming[1])
