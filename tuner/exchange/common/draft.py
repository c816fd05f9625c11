"""The study that an importer builds, with the source location of each value."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from trainables.common.settings import KeyPath, SettingError, listed
from tuner.core.errors import InputError
from tuner.exchange.common.notes import Note, as_comments, section
from tuner.exchange.common.writing import study_text
from tuner.space.space import escape
from tuner.study.file.document import Document
from tuner.study.file.dotted_keys import set_dotted


class ImportRequest(NamedTuple):
    """The command-line options of an import, which take precedence over the file."""

    entry: str | None
    env: str | None
    algorithm: str | None
    steps: Any
    keys: tuple[str, ...]
    """All the keys of the study that `--set` touches, and those one level down, dotted."""


@dataclass
class Draft:
    source: Document
    request: ImportRequest
    origin: str = ""
    study: dict[str, Any] = field(default_factory=dict)
    places: dict[KeyPath, str] = field(default_factory=dict)
    renames: dict[str, list[str]] = field(default_factory=dict)
    searched: dict[KeyPath, str] = field(default_factory=dict)
    """The names of the parameters that a sweep searches."""
    dropped: list[Note] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    problems: list[SettingError] = field(default_factory=list)

    @property
    def first_env(self) -> Any:
        return listed(self.study["env"])[0]

    def put(self, key: str, value: Any, at: KeyPath = ()) -> None:
        """Sets a dotted `key`. Here and below, `at` is the value's path in the source file."""
        self.places[set_dotted(self.study, key, value)] = self.place(at)

    def put_kwarg(self, key: str, value: Any, at: KeyPath) -> None:
        """Sets a keyword argument of the environment, escaped so that it is not a distribution."""
        self.study["env"].setdefault("kwargs", {})[key] = escape(value)
        self.places["env", "kwargs", key] = self.place(at)

    def renamed(self, source_name: str, key: str) -> None:
        if source_name.replace("-", "_").lower() != key:
            self.renames.setdefault(source_name, []).append(key)

    def drop(self, at: KeyPath, why: str, name: str | None = None) -> None:
        self.dropped.append(Note(name or self._name(at), why, self.place(at)))

    def note(self, at: KeyPath, message: str, name: str | None = None) -> None:
        self.notes.append(Note(name or self._name(at), message, self.place(at) if at else None))

    def add_problem(self, at: KeyPath, message: str) -> None:
        self.problems.append(SettingError(at, message))

    def error(self, at: KeyPath, message: str) -> InputError:
        """Includes the problems found so far, so that the user sees them all together."""
        found = [str(self.source.error(self.problems))] if self.problems else []
        return InputError("\n".join([*found, f"{self.place(at)}: {message}"]))

    def place(self, at: KeyPath) -> str:
        places = self.source.places
        return next(places[at[:end]] for end in range(len(at), -1, -1) if at[:end] in places)

    def summary(self, with_places: bool) -> list[str]:
        renames = [Note(name, ", ".join(keys)) for name, keys in self.renames.items()]
        lines = section("Renamed", renames) + section("Not carried over", self.dropped, with_places)
        return lines + section("Notes", self.notes, with_places)

    @property
    def text(self) -> str:
        title = f"Imported from {self.origin} in {self.source.path.name}."
        return as_comments([title, *self.summary(with_places=False)]) + study_text(self.study)

    def _name(self, at: KeyPath) -> str:
        inner = at[1:] if len(at) > 1 and isinstance(self.source.data.get(str(at[0])), dict) else at
        shown = at if at[0] in ("metric", "early_terminate") else inner
        return ".".join(str(key) for key in shown if key != "parameters")
