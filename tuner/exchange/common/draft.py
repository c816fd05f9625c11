"""A study in the making, which remembers where in the other tool's file each value came from."""

from dataclasses import dataclass, field
from typing import Any

from trainables.common.settings import KeyPath, SettingError
from tuner.core.errors import InputError
from tuner.exchange.common.notes import Note
from tuner.space.space import escape
from tuner.study.file.document import Document
from tuner.study.file.dotted_keys import set_dotted


@dataclass(frozen=True)
class Asked:
    """What the command line says. It goes before whatever the file does."""

    entry: str | None = None
    env: str | None = None
    algorithm: str | None = None
    steps: Any = None
    keys: tuple[str, ...] = ()
    """All the keys of the study that `--set` touches, and those one level down, dotted."""


@dataclass
class Draft:
    source: Document
    asked: Asked
    origin: str = ""
    study: dict[str, Any] = field(default_factory=dict)
    places: dict[KeyPath, str] = field(default_factory=dict)
    renames: dict[str, list[str]] = field(default_factory=dict)
    searched: dict[KeyPath, str] = field(default_factory=dict)
    """The names of what a sweep searches."""
    lost: list[Note] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    problems: list[SettingError] = field(default_factory=list)

    def put(self, key: str, value: Any, at: KeyPath = ()) -> None:
        """`key` is dotted, and `at` leads to the value in the source."""
        self.places[set_dotted(self.study, key, value)] = self.place(at)

    def put_kwarg(self, key: str, value: Any, at: KeyPath) -> None:
        """One of the environment's own, which may look like anything."""
        self.study["env"].setdefault("kwargs", {})[key] = escape(value)
        self.places["env", "kwargs", key] = self.place(at)

    def renamed(self, theirs: str, ours: str) -> None:
        if theirs.replace("-", "_").lower() != ours:
            self.renames.setdefault(theirs, []).append(ours)

    def lose(self, at: KeyPath, why: str, name: str | None = None) -> None:
        self.lost.append(Note(name or self._name(at), why, self.place(at)))

    def note(self, at: KeyPath, message: str, name: str | None = None) -> None:
        self.notes.append(Note(name or self._name(at), message, self.place(at) if at else None))

    def refusal(self, at: KeyPath, message: str) -> InputError:
        """With the problems found so far, so that all come at once."""
        found = [str(self.source.error(self.problems))] if self.problems else []
        return InputError("\n".join([*found, f"{self.place(at)}: {message}"]))

    def place(self, at: KeyPath) -> str:
        places = self.source.places
        return next(places[at[:end]] for end in range(len(at), -1, -1) if at[:end] in places)

    def _name(self, at: KeyPath) -> str:
        inner = at[1:] if len(at) > 1 and isinstance(self.source.data.get(str(at[0])), dict) else at
        shown = at if at[0] in ("metric", "early_terminate") else inner
        return ".".join(str(key) for key in shown if key != "parameters")
