"""What a searcher is."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from trainables.settings import Settings
from tuner.study.space import Point


class Searcher(Protocol):
    def propose(self, ranked: Sequence[Point], generator: np.random.Generator) -> Point | None:
        """The next point, given those tried so far, best first. None asks for a random one.

        A searcher keeps no history of its own: the journal holds all that it is told.
        """


class SearcherConfig(Settings):
    name: str

    def build(self, tree: dict[str, Any], trials: int) -> Searcher:
        raise NotImplementedError
