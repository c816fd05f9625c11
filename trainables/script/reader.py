"""What finds a script's scores: in its lines, or in its event files."""

from collections.abc import Callable, Iterable
from typing import Protocol

from trainables.script.output import Line

Reading = dict[str, float]
"""The numbers of one line or event, by the name of their group."""


class Reader(Protocol):
    def read(self, lines: Iterable[Line], is_due: bool) -> Iterable[Reading]:
        """What is new, given the new `lines`. Files are looked at only when that `is_due`."""

    def notices(self) -> Iterable[str]: ...

    def looked_for(self, redacted: Callable[[str], str]) -> list[str]:
        """Lines that tell a user why nothing was read."""
