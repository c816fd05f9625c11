"""Grid search: tries every combination of a space's choices and stepped ranges once."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from trainables.common.settings import SettingError
from tuner.search.base import Searcher, SearcherConfig, Tried
from tuner.space.space import Choice, Point, Range, dimensions, walk


class GridConfig(SearcherConfig):
    exhaustive = True

    def build(self, tree: dict[str, Any]) -> Searcher:
        return Grid(tree)

    def problems(self, tree: dict[str, Any]) -> list[SettingError]:
        message = "a grid takes only choices and stepped ranges. Add a step, or use choice."
        continuous = (
            one for one in walk(tree) if isinstance(one, Range) and not one.distribution.count
        )
        return [SettingError(each.path, message) for each in continuous]


class Grid(Searcher):
    """After a resume the grid starts again, and the engine skips the points already tried."""

    def __init__(self, tree: dict[str, Any]) -> None:
        self._points = points(tree)

    def suggest(self, tried: Sequence[Tried], generator: np.random.Generator) -> list[Point]:
        return list(islice(self._points, 1))


def points(tree: Any) -> Iterator[Point]:
    return _points(list(dimensions(tree)))


def size(tree: Any) -> int:
    return math.prod(
        each.distribution.count if isinstance(each, Range) else sum(map(size, each.options))
        for each in dimensions(tree)
    )


def _points(axes: list[Range | Choice]) -> Iterator[Point]:
    """Generates the points lazily, because a grid may be far larger than `trials`."""
    if not axes:
        yield {}
        return
    first, *rest = axes
    if isinstance(first, Range):
        for index in range(first.distribution.count):
            yield from ({first.label: first.distribution.unit_at(index)} | p for p in _points(rest))
        return
    for index, option in enumerate(first.options):
        yield from ({first.label: index} | p for p in _points([*dimensions(option), *rest]))
