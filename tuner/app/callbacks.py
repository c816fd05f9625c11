"""How a command reports to its caller while it works."""

from collections.abc import Callable

OnText = Callable[[str], None]
"""Receives a line for the user. Commands take one as `progress`, and one as `warn`."""


def ignore(*_: object) -> None:
    """The default for a callback."""
