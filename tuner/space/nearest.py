"""Finds the point of a space that is nearest to given values, which may lie outside it."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from tuner.space.distributions import Normal, Numeric
from tuner.space.space import Choice, Point, Range, SameAs, realise

UNKNOWN: Any = object()
"""Stands for a value of which nothing is known."""

NORMAL_TAIL = 0.02  # a normal has no ends, so these quantiles serve as them
# Distances between numbers are logarithms of their ratios, so these exceed nearly all.
OTHER_NAME, OTHER_TYPE = 50.0, 100.0
TIED = 1.0
USUAL_INPUTS = 16
FLOORS = {"gamma": 1e-5, "learning_starts": 100, "exploration_final_eps": 1e-3, "ent_coef": 1e-4}
ROLES = ("pi", "qf", "vf")


def nearest(tree: Any, wanted: Sequence[Any], key: str = "") -> Point:
    """The first of the `wanted` values counts, and each later one decides what it leaves open.

    What all of them leave open takes the middle of its range, or the first option.
    """
    if isinstance(tree, Range):
        number = next(filter(_is_number, wanted), None)
        return {tree.label: 0.5 if number is None else _unit(tree.distribution, number)}
    if isinstance(tree, Choice):

        def distances(point: Point) -> list[float]:
            return [distance(realise(tree, point), one, key) for one in wanted]

        options = enumerate(tree.options)
        return min(({tree.label: i} | nearest(o, wanted, key) for i, o in options), key=distances)
    point: Point = {}
    for name, child in _items(tree):
        point |= nearest(child, [_part(one, name) for one in wanted], _key_of(name, key))
    return point


def near_each(tree: Any, numbers: Sequence[float]) -> Iterator[Point]:
    """A point for every option, and in a range the nearest to each of the `numbers`."""
    if isinstance(tree, Choice):
        for index, option in enumerate(tree.options):
            yield from ({tree.label: index} | inner for inner in near_each(option, numbers))
        return
    points = (nearest(tree, [number]) for number in numbers)
    yield from {tuple(point.items()): point for point in points}.values()


def distance(value: Any, wanted: Any, key: str = "") -> float:
    """How far a value, as a study file writes it, is from a validated one."""
    if wanted is UNKNOWN:
        return 0.0
    if isinstance(value, SameAs):
        return TIED
    if _is_number(value) and _is_number(wanted):
        return abs(_on_log_scale(value, key) - _on_log_scale(wanted, key))
    if isinstance(value, list) and isinstance(wanted, list) and key == "net_arch":
        return abs(math.log(_size(value) / _size(wanted)))
    if parts := _items(value):
        total = sum(distance(one, _part(wanted, name), _key_of(name, key)) for name, one in parts)
        if isinstance(value, list):
            return total + abs(len(value) - len(wanted)) if isinstance(wanted, list) else OTHER_TYPE
        return OTHER_TYPE if wanted is None else total
    if _name(value) == _name(wanted) or (value is True and isinstance(wanted, dict)):
        return 0.0
    return OTHER_NAME if type(_name(value)) is type(_name(wanted)) else OTHER_TYPE


def _unit(distribution: Numeric, number: float) -> float:
    unit = distribution.unit_of(number)
    if isinstance(distribution, Normal):
        return min(max(unit or 0.0, NORMAL_TAIL), 1 - NORMAL_TAIL)
    if unit is None:
        first, last = distribution.value_at(0), distribution.value_at(1)
        unit = float((number > (first + last) / 2) == (last > first))
    centred = distribution.unit_of(distribution.value_at(unit)) if distribution.count else None
    return unit if centred is None else centred


def _items(data: Any) -> list[tuple[str | int, Any]]:
    if isinstance(data, dict):
        return list(data.items())
    return list(enumerate(data)) if isinstance(data, list) else []


def _key_of(name: str | int, outer: str) -> str:
    return outer if isinstance(name, int) or name in ROLES else name


def _part(value: Any, name: str | int) -> Any:
    """A list's last item stands for any further ones, and a shared network for both roles'."""
    if isinstance(name, int):
        if isinstance(value, list):
            return value[min(name, len(value) - 1)] if value else UNKNOWN
        return value if name == 0 else UNKNOWN  # as in `train_freq: [4, step]`
    if isinstance(value, dict) and name in value:
        return value[name]
    return value if name in ROLES else UNKNOWN


def _name(value: Any) -> Any:
    """What a section is called in its short form, or False if it is switched off."""
    if isinstance(value, dict):
        value = value.get("name", value.get("id"))
    if isinstance(value, str):
        value = value.lower().replace("-", "_")
    return False if value in (None, "none", math.inf) else value


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _on_log_scale(number: float, key: str) -> float:
    """A discount counts by its horizon. `FLOORS` say what 0 is as good as."""
    number = 1 - number if key == "gamma" else number
    return math.log(min(max(abs(number), FLOORS.get(key, 1e-9)), 1e9))


def _size(widths: list[Any]) -> float:
    """Roughly a network's weights. A tied width is taken to be the first plain one."""
    plain = next(filter(_is_number, widths), USUAL_INPUTS)
    layers = [USUAL_INPUTS, *(width if _is_number(width) else plain for width in widths), 1]
    return float(sum(inputs * outputs for inputs, outputs in pairwise(layers)))
