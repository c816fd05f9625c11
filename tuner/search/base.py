"""The base classes of searchers and their settings. On their own, they are random search."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from trainables.common.settings import Count, SettingError, Settings
from tuner.space.space import Point


class Tried(NamedTuple):
    point: Point
    rank: int
    """0 for the best. Unlike a score, a rank exists for pruned, failed and running trials too."""


class Searcher:
    def suggest(self, tried: Sequence[Tried], generator: np.random.Generator) -> list[Point]:
        """Candidates for the next trial, of which the engine runs the most promising.

        `tried` is ordered oldest first. A searcher keeps no history of its own, so a resumed study
        has no searcher state to restore.
        """
        return []


class SearcherConfig(Settings):
    exhaustive: ClassVar[bool] = False
    """Whether the searcher enumerates the space. Its `suggest` then returns none when done."""

    name: str

    def build(self, tree: dict[str, Any]) -> Searcher:
        return Searcher()

    def problems(self, tree: dict[str, Any]) -> list[SettingError]:
        """Errors that keep the searcher from searching this space on this machine."""
        return []

    def random_trials(self, trials: int) -> int:
        """How many of `trials` come before the searcher fits a model."""
        return trials


class ModelConfig(SearcherConfig):
    random_starts: Count | None = None

    def random_trials(self, trials: int) -> int:
        return self.random_starts or min(max(trials // 3 + 2, 4), 40)
