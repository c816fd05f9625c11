"""What a searcher is."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from trainables.settings import Settings
from tuner.study.space import Point


class Tried(NamedTuple):
    point: Point
    rank: int
    """0 for the best. Unlike a score, a rank exists for pruned, failed and running trials too."""


class Searcher(Protocol):
    def propose(self, tried: Sequence[Tried], generator: np.random.Generator) -> Point | None:
        """The next point, given those tried so far, oldest first. None asks for a random one.

        A searcher keeps no history of its own: the journal holds all that it is told.
        """


class SearcherConfig(Settings):
    name: str

    def build(self, tree: dict[str, Any], trials: int) -> Searcher:
        raise NotImplementedError
