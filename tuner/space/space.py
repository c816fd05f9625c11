"""Parses a search space into a tree with distributions at any depth, and draws points from it."""

import difflib
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from types import MappingProxyType
from typing import Any

import numpy as np

from trainables.common.settings import KeyPath, SettingError
from tuner.core.key_paths import dotted
from tuner.space.distributions import NUMERIC, Numeric, parse_numeric
from tuner.space.plain import map_children

Point = dict[str, float]
"""By label: a position in the unit interval for each range, an option's index for each choice."""

KINDS = (*NUMERIC, "choice", "value", "same_as")


@dataclass(frozen=True)
class Range:
    label: str
    distribution: Numeric
    path: KeyPath = ()


@dataclass(frozen=True)
class Choice:
    label: str
    options: list[Any]
    path: KeyPath = ()

    @property
    def is_ordinal(self) -> bool:
        """Whether the options are four or more sorted numbers, which a searcher can interpolate."""
        numbers = [option for option in self.options if type(option) in (int, float)]
        in_order = numbers in (sorted(numbers), sorted(numbers, reverse=True))
        return len(numbers) == len(self.options) >= 4 and in_order


@dataclass(frozen=True)
class SameAs:
    """A tie to another key. `realise` leaves it in place, and `ties.resolve` replaces it."""

    key: tuple[str, ...]
    times: float
    path: KeyPath


def parse(data: Any, path: KeyPath, problems: list[SettingError]) -> Any:
    """`data` with a `Range` or `Choice` for each distribution. Appends errors to `problems`."""
    if isinstance(data, list):
        return [parse(item, (*path, index), problems) for index, item in enumerate(data)]
    if not isinstance(data, dict):
        return data
    label = dotted(path)
    try:
        if data.keys() == {"value"}:
            return data["value"]
        if data.keys() == {"choice"}:
            if not isinstance(data["choice"], list) or not data["choice"]:
                raise SettingError(path, "choice takes a list of options. Write {choice: [8, 16]}.")
            return Choice(label, parse(data["choice"], (*path, "choice"), problems), path)
        if data.keys() - {"times"} == {"same_as"}:
            return _same_as(data, path)
        if data.keys() & set(NUMERIC):
            return Range(label, parse_numeric(data, path), path)
        looks_searched = len(data) == 1 and isinstance(next(iter(data.values())), list)
        if (path[0] == "params" and len(path) == 2) or (looks_searched and "kwargs" in path[:-1]):
            _reject_misspelt_distribution(data, path)
    except SettingError as problem:
        problems.append(problem)
        return None
    return {key: parse(value, (*path, key), problems) for key, value in data.items()}


def _same_as(data: dict[str, Any], path: KeyPath) -> SameAs:
    name, times = data["same_as"], data.get("times", 1)
    if not isinstance(name, str) or type(times) not in (int, float) or not math.isfinite(times):
        raise SettingError(path, "write a key and a number, as in {same_as: tau, times: 0.5}.")
    key = tuple(name.split("."))
    return SameAs(key if key[0] in ("env", "params") else ("params", *key), times, path)


def _reject_misspelt_distribution(data: dict[str, Any], path: KeyPath) -> None:
    for key in data:
        if key in KINDS:
            raise SettingError(path, f"{key} takes no other key beside it. Remove the others.")
        if close := difflib.get_close_matches(key.lower(), KINDS, n=1, cutoff=0.8):
            raise SettingError(path, f"unknown distribution '{key}'. Did you mean '{close[0]}'?")


def realise(tree: Any, point: Point, forced: Mapping[str, float] = MappingProxyType({})) -> Any:
    """The plain values at `point`. An omitted range takes its middle, a choice its first option.

    `forced` gives some ranges an exact value, by label.
    """
    if isinstance(tree, Range):
        return forced.get(tree.label, tree.distribution.value_at(point.get(tree.label, 0.5)))
    if isinstance(tree, Choice):
        return realise(tree.options[int(point.get(tree.label, 0))], point, forced)
    return map_children(lambda child: realise(child, point, forced), tree)


def _children(tree: Any) -> list[Any]:
    """Sorted, so that the order of a file's keys changes no draw."""
    if isinstance(tree, dict):
        return [tree[key] for key in sorted(tree)]
    return tree if isinstance(tree, list) else []


def dimensions(tree: Any) -> Iterator[Range | Choice]:
    """The outermost distributions. Those within a choice depend on its outcome."""
    if isinstance(tree, Range | Choice):
        yield tree
    for child in _children(tree):
        yield from dimensions(child)


def walk(tree: Any) -> Iterator[Any]:
    """Every node, including those within the options of a choice."""
    yield tree
    for child in tree.options if isinstance(tree, Choice) else _children(tree):
        yield from walk(child)


def all_dimensions(tree: Any) -> Iterator[Range | Choice]:
    return (node for node in walk(tree) if isinstance(node, Range | Choice))


def ties(tree: Any) -> Iterator[SameAs]:
    return (node for node in walk(tree) if isinstance(node, SameAs))


def enclosing_options(dimension: Range | Choice) -> Point:
    """The options of enclosing choices that must be taken for `dimension` to be drawn."""
    path = dimension.path
    return {dotted(path[:at]): int(path[at + 1]) for at in _choice_positions(path)}


def config_path(dimension: Range | Choice) -> KeyPath:
    """Where the value drawn for `dimension` lands in a trial's configuration."""
    path = dimension.path
    skipped = {at + step for at in _choice_positions(path) for step in (0, 1)}
    keys = tuple(key for at, key in enumerate(path) if at not in skipped)
    return keys[1:] if keys[:2] == ("algorithm", "params") else keys


def _choice_positions(path: KeyPath) -> list[int]:
    pairs = enumerate(pairwise(path))
    return [at for at, (key, index) in pairs if key == "choice" and isinstance(index, int)]


def is_searched(tree: Any) -> bool:
    return any(dimensions(tree))


def varies(tree: Any) -> bool:
    """Whether `tree` holds a distribution or a `same_as`."""
    return is_searched(tree) or any(ties(tree))


def point_of(tree: Any, pick: Callable[[Range | Choice], float]) -> Point:
    """Calls `pick` for each distribution, and within a choice only for the picked option's."""
    point: Point = {}
    for dimension in dimensions(tree):
        point[dimension.label] = picked = pick(dimension)
        if isinstance(dimension, Choice):
            point |= point_of(dimension.options[int(picked)], pick)
    return point


def draw(
    tree: Any, generator: np.random.Generator, within: Callable[[], float] | None = None
) -> Point:
    """`within` draws a place in a range, by default a uniform one."""

    def pick(one: Range | Choice) -> float:
        if isinstance(one, Range):
            return (within or generator.random)()
        return int(generator.integers(len(one.options)))

    return point_of(tree, pick)


def corners(tree: Any) -> Iterator[Point]:
    """Points that reach, one at a time, both ends of every range and every option."""
    for dimension in dimensions(tree):
        if isinstance(dimension, Range):
            yield from ({dimension.label: unit} for unit in dimension.distribution.extremes)
            continue
        for index, option in enumerate(dimension.options):
            yield {dimension.label: index}
            yield from ({dimension.label: index} | inner for inner in corners(option))


def locate(tree: Any, values: Any) -> Point | None:
    """The point at which `tree` gives `values`, or None if they lie outside the space."""
    point = _locate(tree, values)
    if point is None and isinstance(values, list) and len(values) == 1:
        return locate(tree, values[0])  # validation wraps a single row in a list
    return point


def _locate(tree: Any, values: Any) -> Point | None:
    if isinstance(tree, SameAs):
        return {}
    if isinstance(tree, Range):
        unit = tree.distribution.unit_of(values) if isinstance(values, int | float) else None
        return None if unit is None else {tree.label: unit}
    if isinstance(tree, Choice):
        # A bare name matches its section with any settings, so try more specific options first.
        sizes = [len(option) if isinstance(option, dict) else 0 for option in tree.options]
        for index in sorted(range(len(sizes)), key=lambda index: -sizes[index]):
            if (inner := locate(tree.options[index], values)) is not None:
                return {tree.label: index} | inner
        return None
    if isinstance(tree, dict) and isinstance(values, dict):
        parts = [locate(child, values.get(key)) for key, child in tree.items()]
    elif isinstance(tree, list) and isinstance(values, list) and len(tree) == len(values):
        parts = [locate(child, value) for child, value in zip(tree, values, strict=True)]
    else:
        return {} if tree == values or _is_short_form(tree, values) else None
    found = [part for part in parts if part is not None]
    return {k: v for part in found for k, v in part.items()} if len(found) == len(parts) else None


def _is_short_form(written: Any, value: Any) -> bool:
    """Whether validation may have expanded `written` to `value`, as in `ReLU` or `replay: rank`."""
    if value is None or written is True:  # a section that is switched off or on
        return written in (False, "none") if value is None else isinstance(value, dict)
    if isinstance(value, dict):
        value = value.get("name", value.get("id"))
    return isinstance(written, str) and isinstance(value, str) and written.lower() == value.lower()


def searched_keys(tree: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """The paths, through mappings only, to the values that differ between trials."""
    if isinstance(tree, dict):
        for key, child in tree.items():
            yield from searched_keys(child, (*path, key))
    elif is_searched(tree):
        yield path


def escape(data: Any) -> Any:
    """Wraps each mapping that looks like a distribution in `{value: ...}`, to keep it literal."""
    is_ambiguous = isinstance(data, dict) and data.keys() & set(KINDS)
    return {"value": data} if is_ambiguous else map_children(escape, data)
