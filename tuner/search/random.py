"""Random search."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tuner.search.base import Searcher, SearcherConfig, Tried
from tuner.study.space import Point


class RandomConfig(SearcherConfig):
    def build(self, tree: dict[str, Any], trials: int) -> Searcher:
        return Random()


class Random:
    def propose(self, tried: Sequence[Tried], generator: np.random.Generator) -> Point | None:
        return None
