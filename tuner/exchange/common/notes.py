"""Notes from a conversion: what it dropped, and what it had to guess."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import NamedTuple


class Note(NamedTuple):
    key: str
    message: str
    place: str | None = None
    """The file and line that it concerns."""

    def __str__(self) -> str:
        return f"{self.key}: {self.message}"


def line_of(place: str | None) -> int:
    return int(place.rpartition(":")[2]) if place else 0


def no_counterpart(key: str, known: Iterable[str], where: str = "") -> str:
    close = get_close_matches(key, known, 1, 0.85)
    return f"has no counterpart{where}." + (f" Did you mean '{close[0]}'?" if close else "")


def section(heading: str, notes: Iterable[Note], placed: bool = False) -> list[str]:
    """A heading and its notes, or no lines if there are no notes."""
    lines = [f"  {note.place}: {note}" if placed and note.place else f"  {note}" for note in notes]
    return [f"{heading}:", *map(printable, lines)] if lines else []


def as_comments(lines: Iterable[str]) -> str:
    return "".join(f"# {printable(line)}\n" for line in lines)


def printable(line: str) -> str:
    """Escapes control characters, as a line break in a name would end a YAML comment."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in line)
