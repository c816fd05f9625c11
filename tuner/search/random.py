"""Random search: the engine draws a random point whenever a searcher suggests none."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tuner.search.base import Searcher, SearcherConfig, Tried
from tuner.space.space import Point


class RandomConfig(SearcherConfig):
    def build(self, tree: dict[str, Any], trials: int) -> Searcher:
        return Random()


class Random:
    def suggest(self, tried: Sequence[Tried], generator: np.random.Generator) -> Point | None:
        return None
