"""A study's searched keys as flat columns: one for each distribution, at any depth."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from tuner.core import words
from tuner.core.key_paths import dotted, value_at
from tuner.results.record import StudyRecord
from tuner.space import space
from tuner.space.distributions import Continuous, OneMinus, Stepped
from tuner.space.plain import map_children, unescape

LOG_RATIO = 8  # a choice of numbers that spans this ratio is shown on a log scale
SEARCHED = "searched"
Scale = Literal["linear", "log", "one_minus_log", "categories"]


@dataclass
class Parameter:
    name: str
    scale: Scale
    options: list[str] = field(default_factory=list)
    values: dict[int, Any] = field(default_factory=dict)
    """A number, or one of `options`, for each trial in which the key had an effect."""


def parameters_of(record: StudyRecord) -> list[Parameter]:
    found: dict[tuple[str, bool], Parameter] = {}
    trees = [
        space.parse(record.study.get(key), (key,), []) for key in ("algorithm", "env", "params")
    ]
    outermost = _columns(trees)
    for trial in record.trials:
        for name, scale, options, value in _cells(outermost, trial.config, trial.point or {}):
            if (key := (name, scale == "categories")) not in found:
                found[key] = Parameter(name, scale)
            parameter = found[key]
            parameter.values[trial.id] = value
            parameter.options += [each for each in options if each not in parameter.options]
    for (name, categorical), parameter in found.items():
        if not categorical and (name, True) in found:  # as in {choice: [auto, {uniform: ...}]}
            parameter.name = f"{name} (value)"
    return sorted(found.values(), key=lambda parameter: parameter.name)


class _Column:
    """What is the same in all trials, as a study may have thousands."""

    def __init__(self, dimension: space.Range | space.Choice) -> None:
        self.label, self.path = dimension.label, space.config_path(dimension)
        self.name = dotted(self.path).removeprefix("params.")
        if isinstance(dimension, space.Range) or all(map(_is_number, dimension.options)):
            self.scale = _scale(dimension)
        else:
            self.scale, self.options = "categories", _masked(dimension.options)
            self.labels, self.within = _labels(self.options), list(map(_columns, dimension.options))

    def value_in(self, config: dict[str, Any]) -> Any:
        if (value := value_at(config, self.path)) is None:  # perhaps a mapping above it is escaped
            return value_at(unescape(config), self.path)
        return unescape(value)


def _columns(tree: Any) -> list[_Column]:
    return list(map(_Column, space.dimensions(tree)))


def _cells(
    columns: list[_Column], config: dict[str, Any], point: space.Point
) -> Iterator[tuple[str, Scale, list[str], Any]]:
    """The name, scale, options and value of each distribution that is active in one trial."""
    for column in columns:
        name, value = column.name, column.value_in(config)
        if column.scale != "categories":
            if _is_number(value):
                yield name, column.scale, [], value
            continue
        drawn, labels = point.get(column.label), column.labels
        index = _match(column.options, value) if drawn is None else int(drawn)
        if index is None:  # a baseline may lie outside the space
            yield name, "categories", [*labels, _short(value)], _short(value)
        else:
            yield name, "categories", labels, labels[index]
            yield from _cells(column.within[index], config, point)


def _match(options: list[Any], value: Any) -> int | None:
    """The option that gives `value`, for a trial that was not drawn from the space."""
    spellings = {_short(value).lower(), *[SEARCHED] * _is_number(value)}
    if value is None or isinstance(value, dict):  # a section that is switched off, or on
        spellings |= {"false", "none"} if value is None else {"true"}
    return next((i for i, one in enumerate(options) if _short(one).lower() in spellings), None)


def _scale(dimension: space.Range | space.Choice) -> Scale:
    if isinstance(dimension, space.Choice):
        low, high = min(dimension.options), max(dimension.options)
        return "log" if 0 < low * LOG_RATIO <= high else "linear"
    match dimension.distribution:
        case Continuous(log=True) | Stepped(log=True):
            return "log"
        case OneMinus(Continuous(log=True) | Stepped(log=True)):
            return "one_minus_log"
    return "linear"


def _masked(tree: Any) -> Any:
    """`tree` with a word in place of each distribution and tie."""
    if isinstance(tree, space.SameAs):
        return f"same_as {dotted(tree.key)}"
    is_distribution = isinstance(tree, space.Range | space.Choice)
    return SEARCHED if is_distribution else map_children(_masked, tree)


def _labels(options: list[Any]) -> list[str]:
    """The shortest labels that tell the options apart."""
    for labels in (list(map(_short, options)), list(map(words.setting, options))):
        if len(set(labels)) == len(labels):
            return labels
    return [f"{_short(option)} ({number})" for number, option in enumerate(options, 1)]


def _short(option: Any) -> str:
    if isinstance(option, list):
        return f"[{','.join(map(_short, option))}]"
    if not isinstance(option, dict):
        return words.setting(option)
    if option.keys() & {"name", "id"}:
        return _short(option.get("name", option.get("id")))
    return f"{{{' '.join(f'{key}={_short(value)}' for key, value in option.items())}}}"


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)
