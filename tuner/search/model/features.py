"""Turns points of a search space into rows of numbers from 0 to 1."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from trainables.common.data import Array
from tuner.space import space

UNSET = 0.5  # for a key within an option that was not taken


class Features:
    """A column for each range, ordered choice and switch, and for each option of other choices."""

    def __init__(self, study: dict[str, Any]) -> None:
        tree = {
            key: space.parse(study.get(key), (key,), []) for key in ("algorithm", "env", "params")
        }
        self._columns: list[tuple[str, Sequence[float] | None]] = []
        """Each column's label and, for a choice, its value for each option."""
        binary = []
        for one in space.all_dimensions(tree):
            if isinstance(one, space.Range):
                columns: Sequence[Sequence[float] | None] = [None]
            elif one.is_ordinal:
                columns = [((np.arange(len(one.options)) + 0.5) / len(one.options)).tolist()]
            else:
                columns = np.eye(len(one.options))[len(one.options) <= 2 :].tolist()
            self._columns += [(one.label, column) for column in columns]
            binary += [isinstance(one, space.Choice) and not one.is_ordinal] * len(columns)
        self.binary: Array = np.array(binary, bool)

    def __call__(self, points: Sequence[space.Point | None]) -> Array:
        rows = [[_value(point or {}, *column) for column in self._columns] for point in points]
        return np.array(rows, float).reshape(len(points), len(self._columns))


def _value(point: space.Point, label: str, by_option: Sequence[float] | None) -> float:
    if label not in point:
        return UNSET
    return point[label] if by_option is None else by_option[int(point[label])]
