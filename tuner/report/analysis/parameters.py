"""A study's searched keys as flat columns, one for each distribution however deep it lies."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from tuner.core import words
from tuner.results.record import StudyRecord
from tuner.results.trial_record import TrialRecord

SECTIONS = ("algorithm", "env", "params")
RANGES = {"uniform", "loguniform", "int", "logint", "normal", "one_minus"}
LOG_RATIO = 8  # numbers to choose from that span this much were most likely meant as a log scale
SEARCHED = "searched"
Scale = Literal["linear", "log", "one_minus_log", "categories"]
Path = tuple[str | int, ...]


@dataclass
class Parameter:
    name: str
    scale: Scale
    options: list[str] = field(default_factory=list)
    values: dict[int, Any] = field(default_factory=dict)
    """A number, or one of `options`, for each trial in which the key had an effect."""


def parameters_of(record: StudyRecord) -> list[Parameter]:
    found: dict[tuple[str, bool], Parameter] = {}
    searched = [each for name in SECTIONS for each in _searched(record.study.get(name), (name,))]
    for trial in record.trials:
        for path, tree in searched:
            for name, scale, options, value in _read(tree, path, path, trial):
                key = name, scale == "categories"
                parameter = found.setdefault(key, Parameter(name, scale))
                parameter.values[trial.id] = value
                parameter.options += [each for each in options if each not in parameter.options]
    for (name, categorical), parameter in found.items():
        if not categorical and (name, True) in found:  # as in {choice: [auto, {uniform: ...}]}
            parameter.name = f"{name} (value)"
    return sorted(found.values(), key=lambda parameter: parameter.name)


def _searched(tree: Any, path: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    """The outermost distributions."""
    if isinstance(tree, dict) and (tree.keys() == {"choice"} or tree.keys() & RANGES):
        yield path, tree
    elif isinstance(tree, list) or (isinstance(tree, dict) and tree.keys() != {"value"}):
        for key, child in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from _searched(child, (*path, key))


def _read(
    tree: dict[str, Any], path: Path, label: Path, trial: TrialRecord
) -> Iterator[tuple[str, Scale, list[str], Any]]:
    """`path` leads through the trial's configuration, and `label` through the study's choices."""
    name, value = _dotted(path).removeprefix("params."), _at(trial.config, path)
    options = tree.get("choice", ())
    if all(map(_is_number, options)):
        if _is_number(value):
            yield name, _scale(tree), [], value
        return
    of_algorithms = path == ("algorithm",)
    named = list(map(algorithm_name, options)) if of_algorithms else options
    names = _names(named)
    index = _chosen(named, value, (trial.point or {}).get(_dotted(label)))
    if index is None:  # a baseline may lie outside the space
        yield name, "categories", [*names, _brief(value)], _brief(value)
        return
    yield name, "categories", names, names[index]
    for inner, branch in _searched(options[index], ()):
        within = _among_params(inner, named[index]) if of_algorithms else (*path, *inner)
        yield from _read(branch, within, (*label, "choice", index, *inner), trial)


def algorithm_name(option: Any) -> Any:
    """An option may be written `sac`, `{sac: {...}}` or `{name: sac, ...}`."""
    return option.get("name", next(iter(option))) if isinstance(option, dict) else option


def _among_params(inner: Path, algorithm: str) -> Path:
    inner = inner[1:] if inner[0] == algorithm else inner
    return inner if inner[0] == "params" else ("params", *inner)


def _chosen(options: list[Any], value: Any, drawn: float | None) -> int | None:
    if drawn is not None:
        return int(drawn)
    spellings = {_brief(value).lower(), *[SEARCHED] * _is_number(value)}
    if value is None or isinstance(value, dict):  # a section that is switched off, or on
        spellings |= {"false", "none"} if value is None else {"true"}
    return next((i for i, one in enumerate(options) if _brief(one).lower() in spellings), None)


def _scale(tree: dict[str, Any]) -> Scale:
    if "choice" in tree:
        low, high = min(tree["choice"]), max(tree["choice"])
        return "log" if 0 < low * LOG_RATIO <= high else "linear"
    if "one_minus" in tree:
        return "one_minus_log" if _scale(tree["one_minus"]) == "log" else "linear"
    return "log" if tree.keys() & {"loguniform", "logint"} else "linear"


def _names(options: list[Any]) -> list[str]:
    """As short as still tells them apart."""
    for names in (list(map(_brief, options)), list(map(words.setting, options))):
        if len(set(names)) == len(names):
            return names
    return [f"{_brief(option)} ({number})" for number, option in enumerate(options, 1)]


def _brief(option: Any) -> str:
    if isinstance(option, list):
        return f"[{','.join(map(_brief, option))}]"
    if not isinstance(option, dict):
        return words.setting(option)
    if option.keys() & {*RANGES, "choice"}:
        return SEARCHED
    for key in ("name", "id", "value"):
        if key in option:
            return _brief(option[key])
    return f"{{{' '.join(f'{key}={_brief(value)}' for key, value in option.items())}}}"


def _at(data: Any, path: Path) -> Any:
    for key in path:
        if isinstance(data, dict) and data.keys() == {"value"} and key != "value":
            data = data["value"]
        try:
            data = data[key]
        except (KeyError, IndexError, TypeError):
            return None
    return data


def _dotted(path: Path) -> str:
    return ".".join(map(str, path))


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)
