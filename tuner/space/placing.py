"""Places values in a space that they were not drawn from, so that they count as evidence there.

A number outside its range gets a position outside the unit interval.
"""

import math
from collections.abc import Callable
from typing import Any

from tuner.core.key_paths import value_at
from tuner.space import SECTIONS, space
from tuner.space.distributions import Continuous, Numeric, OneMinus, Stepped
from tuner.space.nearest import OTHER_NAME, distance, nearest
from tuner.space.space import Choice, Point, Range

MAX_BEYOND = 2.0  # widths of the range; further off, a trial says nothing more about it


def tree_of(study: dict[str, Any]) -> dict[str, Any]:
    """The space of a stored study."""
    return {key: space.parse(study.get(key), (key,), []) for key in SECTIONS}


def point_of(tree: dict[str, Any], config: dict[str, Any]) -> Point:
    """Leaves out a choice that has no option like the value in `config`."""
    point: Point = {}
    for dimension in space.dimensions(tree):
        point |= _place(dimension, _value_in(config, dimension))
    return point


def within(tree: dict[str, Any]) -> Callable[[Point], Point]:
    """A function that moves a point's positions beyond a range to the range's end."""
    ranges = {one.label for one in space.all_dimensions(tree) if isinstance(one, Range)}
    return lambda point: point | {key: min(max(point[key], 0.0), 1.0) for key in ranges & {*point}}


class Move:
    """Carries points from a study's space to its edited one. Unchanged keys keep their places."""

    def __init__(self, old: dict[str, Any], new: dict[str, Any]) -> None:
        old_tree, self._tree = tree_of(old), tree_of(new)
        self._old = {one.label: one for one in space.dimensions(old_tree)}
        self.new_keys = set(space.searched_keys(self._tree)) - set(space.searched_keys(old_tree))

    def of_trial(self, point: Point | None, config: dict[str, Any]) -> Point | None:
        return None if point is None else self._moved(point, lambda one: _value_in(config, one))

    def if_inside(self, config: dict[str, Any]) -> Point | None:
        """For a baseline that lay outside the old space."""
        found = (space.locate(one, _value_in(config, one)) for one in space.dimensions(self._tree))
        return None if None in found else point_of(self._tree, config)

    def of_warm_start(self, earlier: dict[str, Any] | None) -> dict[str, Any] | None:
        """Moves the points of earlier studies, whose configurations are unknown."""

        def moved(point: Point) -> Point:
            return self._moved(point, lambda one: space.realise(self._old.get(one.label), point))

        return earlier and {
            "points": [(at, rank) for point, rank in earlier["points"] if (at := moved(point))],
            "winners": list(filter(None, map(moved, earlier["winners"]))),
        }

    def _moved(self, point: Point, value_of: Callable[[Range | Choice], Any]) -> Point:
        moved: Point = {}
        for one in space.dimensions(self._tree):
            if one == self._old.get(one.label):
                labels = (inner.label for inner in space.all_dimensions(one))
                moved |= {label: point[label] for label in labels if label in point}
            else:
                moved |= _place(one, value_of(one))
        return moved


def _value_in(config: dict[str, Any], dimension: Range | Choice) -> Any:
    if dimension.path == ("algorithm",):
        return {"name": config["algorithm"], "params": config["params"]}
    return value_at(config, space.config_path(dimension))


def _place(dimension: Range | Choice, value: Any) -> Point:
    if (exact := space.locate(dimension, value)) is not None:
        return exact
    is_number = type(value) in (int, float)
    if isinstance(dimension, Range):
        return {dimension.label: _beyond(dimension.distribution, value)} if is_number else {}
    close = nearest(dimension, [value])
    are_numbers = is_number and all(type(one) in (int, float) for one in dimension.options)
    has_ranges = space.is_searched(dimension.options[int(close[dimension.label])])
    is_alike = distance(space.realise(dimension, close), value) < OTHER_NAME
    return close if are_numbers or (has_ranges and is_alike) else {}


def _beyond(distribution: Numeric, value: float) -> float:
    """Continues the range's own scale past its ends."""
    if isinstance(distribution, OneMinus):
        return _beyond(distribution.inner, 1 - value)
    assert isinstance(distribution, Continuous | Stepped)  # a normal has no ends
    numbers = [distribution.low, distribution.high, value]
    if distribution.log:
        numbers = [math.log(number) if number > 0 else -math.inf for number in numbers]
    low, high, value = numbers
    position = (value - low) / (high - low) if low < high else math.copysign(math.inf, value - low)
    return min(max(position, -MAX_BEYOND), 1 + MAX_BEYOND)
