"""A study file as plain data that remembers where each value came from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from trainables.common.settings import KeyPath, SettingError
from tuner.core.errors import InputError
from tuner.study.file.parsing import Parsed, parse, refusal

MAX_BYTES = 1_000_000
NAMED = ("search", "scheduler", "replay", "hindsight", "optimizer", "network", "pi", "qf")


@dataclass(frozen=True)
class Document:
    path: Path
    data: dict[str, Any]
    places: dict[KeyPath, str]
    parsed: Parsed = field(default_factory=Parsed)

    def error(self, problems: Iterable[SettingError]) -> InputError:
        """With the faults of its YAML, and without the problems that only follow from those."""
        unread = self.parsed.unread
        own = (p for p in problems if not any(p.path[: len(path)] == path for path in unread))
        placed = {(self._place(problem.path), str(problem)) for problem in own}
        placed |= {(f"{self.path}:{line}", text) for line, text in self.parsed.faults}
        in_file_order = sorted(placed, key=lambda entry: (len(entry[0]), entry))
        return InputError("\n".join(f"{place}: {text}" for place, text in in_file_order))

    def is_overridden(self, path: KeyPath) -> bool:
        return self._place(path).startswith("--set")

    def _place(self, path: KeyPath) -> str:
        known = (path[:end] for end in range(len(path), -1, -1) if path[:end] in self.places)
        return self.places[next(known)]


def read_document(path: Path, overrides: Sequence[str] = (), despite: bool = False) -> Document:
    """`despite` reads on past faults such as a duplicate key, which `error` then tells of."""
    try:
        with path.open("rb") as file:
            source = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from None
    if len(source) > MAX_BYTES:
        raise InputError(f"{path}: is over 1 MB, which is too large for a study file.")
    parsed = parse(source, str(path))
    if parsed.faults and not (despite and isinstance(parsed.data, dict)):
        raise refusal(str(path), parsed.faults)
    if not isinstance(parsed.data, dict):
        raise InputError(f"{path}:1: a study is a mapping with at least algorithm, env and steps.")
    return overridden(path, parsed.data, overrides, parsed)


def overridden(
    path: Path, data: dict[str, Any], overrides: Sequence[str], parsed: Parsed | None = None
) -> Document:
    parsed = parsed or Parsed()
    places = {key: f"{path}:{line}" for key, line in parsed.lines.items()}
    document = Document(path, data, places, parsed)
    for override in overrides:
        _override(document, override)
    return document


def _value(text: str, place: str) -> Any:
    parsed = parse(text, place)
    if parsed.faults:
        raise refusal(place, parsed.faults)
    return parsed.data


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
            owner[step] = _value(text, place)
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
