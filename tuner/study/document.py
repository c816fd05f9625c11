"""Reads a study file into plain data that remembers where each value came from."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from trainables.settings import KeyPath, SettingError
from tuner.errors import InputError

MOST_BYTES = 1_000_000
MOST_VALUES = 100_000
MOST_DEPTH = 20
NAMED = ("search", "scheduler", "replay", "hindsight", "optimizer", "network", "pi", "qf")
YAML_MENDS = {
    "duplicate key": "Remove one of the two.",
    "'\\t'": "Indent with spaces, not tabs.",
    "constructor for the tag": "Remove the tag. Name code as module:attribute.",
}


@dataclass(frozen=True)
class Document:
    path: Path
    data: dict[str, Any]
    places: dict[KeyPath, str]

    def error(self, problems: Iterable[SettingError]) -> InputError:
        placed = {(self._place(problem.path), str(problem)) for problem in problems}
        in_file_order = sorted(placed, key=lambda entry: (len(entry[0]), entry))
        return InputError("\n".join(f"{place}: {text}" for place, text in in_file_order))

    def _place(self, path: KeyPath) -> str:
        known = (path[:end] for end in range(len(path), -1, -1) if path[:end] in self.places)
        return self.places[next(known)]


def read_document(path: Path, overrides: Sequence[str] = ()) -> Document:
    try:
        with path.open("rb") as file:
            source = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from None
    if len(source) > MOST_BYTES:
        raise InputError(f"{path}: is over 1 MB, which is too large for a study file.")
    data, lines = _parse(source, str(path))
    if not isinstance(data, dict):
        raise InputError(f"{path}:1: a study is a mapping with at least algorithm, env and steps.")
    return overridden(path, data, overrides, lines)


def overridden(
    path: Path,
    data: dict[str, Any],
    overrides: Sequence[str],
    lines: dict[KeyPath, int] | None = None,
) -> Document:
    places = {key: f"{path}:{line}" for key, line in (lines or {(): 1}).items()}
    document = Document(path, data, places)
    for override in overrides:
        _override(document, override)
    return document


def _parse(source: bytes | str, name: str) -> tuple[Any, dict[KeyPath, int]]:
    try:
        with warnings.catch_warnings(action="ignore"):
            lines = _lines(YAML(typ="safe", pure=True).compose(source), name)
            return _plain(YAML(typ="safe", pure=True).load(source)), lines
    except MarkedYAMLError as error:
        cause = str(error.problem).partition(" with value")[0]
        mends = (mend for sign, mend in YAML_MENDS.items() if sign in cause)
        mend = next(mends, "Check the brackets, quotes and indentation here and just above.")
        raise InputError(f"{name}:{error.problem_mark.line + 1}: {cause}. {mend}") from None
    except RecursionError:
        raise InputError(f"{name}: is nested deeper than {MOST_DEPTH} levels.") from None
    except (YAMLError, ValueError, TypeError, KeyError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{name}: is not YAML in UTF-8 or UTF-16 ({cause}).") from None


def _lines(root: Node | None, name: str) -> dict[KeyPath, int]:
    """The line of every key. Following aliases here also stops one that expands without end."""
    lines: dict[KeyPath, int] = {(): 1}
    waiting: list[tuple[KeyPath, Node | None]] = [((), root)]
    for count, (path, node) in enumerate(waiting):
        if len(path) > MOST_DEPTH or count > MOST_VALUES or len(waiting) > MOST_VALUES:
            raise InputError(
                f"{name}:{lines[path]}: is nested deeper than {MOST_DEPTH} levels or expands to "
                f"over {MOST_VALUES:,} values. Look for aliases that repeat or refer to themselves."
            )
        children = []
        if isinstance(node, MappingNode):
            children = [(str(key.value), key, value) for key, value in node.value]
        elif isinstance(node, SequenceNode):
            children = [(index, item, item) for index, item in enumerate(node.value)]  # type: ignore[misc]
        for key, marked, child in children:
            lines[(*path, key)] = line = marked.start_mark.line + 1
            if isinstance(key, str) and marked.tag.endswith((":int", ":float")):
                raise InputError(
                    f"{name}:{line}: the key {key} is a number, and a study's keys are text. "
                    "Put it in quotes, or use a list."
                )
            waiting.append(((*path, key), child))
    return lines


def _plain(value: Any) -> Any:
    """A copy that JSON can hold, in which aliased values share nothing."""
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value if isinstance(value, str | int | float | None) else str(value)


def _override(document: Document, override: str) -> None:
    place = f"--set {override}"
    dotted, equals, text = override.partition("=")
    keys = dotted.strip().split(".")
    if not equals or not all(keys):
        raise InputError(f"{place}: write key=value, as in --set params.gamma=0.98.")
    owner: Any = document.data
    path: KeyPath = ()
    for depth, key in enumerate(keys):
        step: Any = key
        if isinstance(owner, list):
            if not key.isdecimal() or int(key) >= len(owner):
                raise InputError(f"{place}: '{keys[depth - 1]}' is a list with no item '{key}'.")
            step = int(key)
        path = (*path, step)
        document.places.setdefault(path, place)
        if depth == len(keys) - 1:
            owner[step] = _parse(text, place)[0]
        else:
            inner = owner[step] if isinstance(owner, list) else owner.get(step)
            if not isinstance(inner, dict | list):
                owner[step] = inner = long_form(key, inner)
            owner = inner
    for stale in [known for known in document.places if known[: len(path)] == path]:
        document.places[stale] = place


def long_form(key: str, value: Any) -> dict[str, Any]:
    """`env: CartPole-v1` as a mapping, so that `--set env.n_envs=4` keeps the id."""
    if not isinstance(value, str):
        return {}
    return {"name" if key in NAMED else "id": value}
