"""Applies `require` to configurations, and redraws the points of a space that break it."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np

from trainables.common.settings import SettingError, suggest
from trainables.training.diagnostics.defaults import default_kwargs
from tuner.core import words
from tuner.core.key_paths import first_key
from tuner.space import comparisons, space
from tuner.space.comparisons import Broken, Key

MAX_REDRAWS, MAX_REDRAWS_OF_A_CORNER = 2000, 300
WHOLE_REDRAW_EVERY = 250  # as a key's range may depend on a choice elsewhere


class Required:
    def __init__(self, parsed: Sequence[comparisons.Comparison] = ()) -> None:
        self.comparisons, self._default_kwargs = parsed, cache(default_kwargs)

    def __bool__(self) -> bool:
        return bool(self.comparisons)

    def check(self, config: dict[str, Any]) -> None:
        """Raises `Broken`. `config` is plain data, with or without its defaults."""
        for comparison in self.comparisons:
            comparison.check(lambda key: self._value(config, key))

    def unusable_keys(self, configs: Sequence[dict[str, Any]]) -> Iterator[SettingError]:
        """An error for each key that none of `configs` gives a value to compare."""
        for one in self.comparisons:
            for key in one.keys:
                values = [self._value(config, key) for config in configs]
                if any(map(one.can_compare, values)):
                    continue
                if (value := next((v for v in values if v is not None), None)) is None:
                    known = {name for config in configs for name in _number_keys(config)}
                    cause = f"has no value in this study. {suggest('.'.join(key), known)}"
                else:
                    cause = f"is {words.setting(value)}, which is not a number. Name one."
                yield SettingError(("require", one.position), f"{'.'.join(key)} {cause}")

    def redrawn(
        self,
        tree: dict[str, Any],
        point: space.Point,
        check: Callable[[space.Point], object],
        generator: np.random.Generator,
        kept: Collection[str] = (),
    ) -> space.Point:
        """`point`, or one that passes `check`. Raises the last `Broken` if none is found.

        Only the keys of a broken comparison are drawn again, so that many comparisons are no
        harder to satisfy than one. The labels in `kept` stay as they are.
        """
        fixed = {label: point[label] for label in kept}
        for attempt in range(1, MAX_REDRAWS_OF_A_CORNER if kept else MAX_REDRAWS):
            try:
                check(point)
            except Broken as broken:
                keys = [k for c in self.comparisons if c.position == broken.path[1] for k in c.keys]
            else:
                return point
            loose = _labels_behind(tree, keys) - fixed.keys()
            if not loose or attempt % WHOLE_REDRAW_EVERY == 0:
                loose = {one.label for one in space.all_dimensions(tree)}
            staying = {label: at for label, at in point.items() if label not in loose}
            point = _drawn_around(tree, staying | fixed, loose, generator)
        check(point)
        return point

    def _value(self, config: dict[str, Any], key: Key) -> Any:
        value = _value_at(config, key)
        if value is None and key[0] == "env" and key[-2:-1] == ("kwargs",):
            env = _value_at(config, key[:-2])
            if isinstance(name := env.get("id") if isinstance(env, dict) else env, str):
                return None if "wrappers" in key else self._default_kwargs(name).get(key[-1])
        return value


def _drawn_around(
    tree: dict[str, Any], given: space.Point, loose: set[str], generator: np.random.Generator
) -> space.Point:
    """A key that is neither `given` nor `loose` takes its middle or first option."""

    def pick(one: space.Range | space.Choice) -> float:
        if one.label in given:
            return given[one.label]
        if isinstance(one, space.Range):
            return generator.random() if one.label in loose else 0.5
        return int(generator.integers(len(one.options))) if one.label in loose else 0

    return space.point_of(tree, pick)


def _labels_behind(tree: dict[str, Any], keys: Sequence[Key]) -> set[str]:
    """The distributions that give these keys their values, directly or through `same_as`."""
    keys = [*keys, *(tie.key for key in keys for tie in space.ties(_value_at(tree, key)))]
    names = {o.label: ".".join(map(str, space.config_path(o))) for o in space.all_dimensions(tree)}
    paths = {label: tuple(name.split(".")) for label, name in names.items()}
    return {label for label, path in paths.items() if any(k[: len(path)] == path for k in keys)}


def _value_at(data: Any, key: Key) -> Any:
    while key:
        items = {str(at): one for at, one in enumerate(data)} if isinstance(data, list) else data
        if not isinstance(items, dict):
            return None
        name, key = first_key(items, key)
        data = items.get(name)
    return data


def _number_keys(data: Any, prefix: str = "") -> Iterator[str]:
    if comparisons.is_number(data) and prefix.startswith(comparisons.NOT_PARAMS):
        yield prefix[:-1]
    elif isinstance(data, dict | list):
        for key, value in data.items() if isinstance(data, dict) else enumerate(data):
            yield from _number_keys(value, f"{prefix}{key}.")
