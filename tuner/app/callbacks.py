"""How a command reports to its caller while it works."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Protocol

from tuner.core.clock import Clock
from tuner.results.record import StudyRecord

OnText = Callable[[str], None]
"""Receives a line for the user. Commands take one as `progress`, and one as `warn`."""


def ignore(*_: object) -> None:
    """The default for a callback."""


class Display(Protocol):
    """For the commands that run trials."""

    def say(self, *lines: str) -> None: ...

    def notify(self, notice: str) -> None:
        """Something that happened to a trial. The same notice may come many times."""

    def warn(self, warning: str) -> None: ...

    def progress(
        self, record: StudyRecord, steps_left: Callable[[], float], clock: Clock
    ) -> AbstractContextManager[Callable[[], None]]:
        """Surrounds the run. Gives a function that is called whenever `record` may have changed."""

    def conclude(self, record: StudyRecord, stopped: BaseException | None) -> None:
        """Shows how the study ended. The command's caller calls it."""
