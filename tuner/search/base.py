"""What a searcher is."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from trainables.common.settings import Count, SettingError, Settings
from tuner.space.space import Point


class Tried(NamedTuple):
    point: Point
    rank: int
    """0 for the best. Unlike a score, a rank exists for pruned, failed and running trials too."""


class Searcher(Protocol):
    def suggest(self, tried: Sequence[Tried], generator: np.random.Generator) -> Point | None:
        """The next point, given those tried so far, oldest first. None asks for a random one.

        A searcher keeps no history of its own: the journal holds all that it is told.
        """


class SearcherConfig(Settings):
    exhaustive: ClassVar[bool] = False
    """It walks through the whole space, and None from it means that the walk is over."""

    name: str

    def build(self, tree: dict[str, Any], trials: int) -> Searcher:
        raise NotImplementedError

    def problems(self, tree: dict[str, Any]) -> list[SettingError]:
        """What keeps it from searching this space on this machine."""
        return []

    def random_trials(self, trials: int) -> int:
        """How many of `trials` come before it models anything."""
        return trials


class ModelConfig(SearcherConfig):
    random_starts: Count | None = None

    def random_trials(self, trials: int) -> int:
        return self.random_starts or min(max(trials // 4, 4), 20)
