"""A study file as plain data that remembers where each value came from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from trainables.common.settings import KeyPath, SettingError
from tuner.core.errors import InputError
from tuner.study.file.dotted_keys import keys_of, set_dotted
from tuner.study.file.parsing import Parsed, parse, refusal

MAX_BYTES = 1_000_000


@dataclass(frozen=True)
class Document:
    path: Path
    data: dict[str, Any]
    places: dict[KeyPath, str]
    parsed: Parsed = field(default_factory=Parsed)

    @property
    def folder(self) -> Path:
        return self.path.resolve().parent

    def error(self, problems: Iterable[SettingError]) -> InputError:
        """One error that lists the YAML faults, and the `problems` that those did not cause."""
        unread = self.parsed.unread
        own = (one for one in problems if not any(one.path[: len(path)] == path for path in unread))
        placed = {(self._place(problem.path), str(problem)) for problem in own}
        placed |= {(f"{self.path}:{line}", text) for line, text in self.parsed.faults}
        in_file_order = sorted(placed, key=lambda entry: (len(entry[0]), entry))
        return InputError("\n".join(f"{place}: {text}" for place, text in in_file_order))

    def is_overridden(self, path: KeyPath) -> bool:
        return self._place(path).startswith("--set")

    def _place(self, path: KeyPath) -> str:
        known = (path[:end] for end in range(len(path), -1, -1) if path[:end] in self.places)
        return self.places[next(known)]


def read_document(path: Path, overrides: Sequence[str] = (), lenient: bool = False) -> Document:
    """`lenient` reads past faults such as a duplicate key, and leaves them to `Document.error`."""
    parsed = parse(read_limited(path), str(path))
    if parsed.faults and not (lenient and isinstance(parsed.data, dict)):
        raise refusal(str(path), parsed.faults)
    if not isinstance(parsed.data, dict):
        raise InputError(f"{path}:1: a study is a mapping with at least algorithm, env and steps.")
    return overridden(path, parsed.data, overrides, parsed)


def read_limited(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            source = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from None
    if len(source) > MAX_BYTES:
        raise InputError(f"{path}: is over 1 MB, which is too large. Keep data in another file.")
    return source


def overridden(
    path: Path, data: dict[str, Any], overrides: Sequence[str], parsed: Parsed | None = None
) -> Document:
    parsed = parsed or Parsed()
    places = {key: f"{path}:{line}" for key, line in parsed.lines.items()}
    document = Document(path, data, places, parsed)
    for override in overrides:
        _override(document, override)
    return document


def _override(document: Document, override: str) -> None:
    place, keys = f"--set {override}", keys_of(override)
    if "=" not in override or not all(keys):
        raise InputError(f"{place}: write key=value, as in --set params.gamma=0.98.")
    value = parse(override.partition("=")[2], place)
    if value.faults:
        raise refusal(place, value.faults)
    try:
        path = set_dotted(document.data, ".".join(keys), value.data)
    except IndexError as error:
        raise InputError(f"{place}: {error}. Items count from 0.") from None
    for end in range(1, len(path) + 1):
        document.places.setdefault(path[:end], place)
    document.places.update({key: place for key in document.places if key[: len(path)] == path})
