"""Wraps standard output and error, to escape control characters and survive a closed pipe."""

import errno
import os
import sys
import traceback
from collections.abc import Callable
from typing import Any, TextIO

from tuner.core import words

OWN_PACKAGES = ("tuner", "trainables")


class _GuardedStream:
    """Escapes control characters that this project's modules print, as they come from user input.

    Rich, progress bars and users' code print them on purpose, so their output is left alone.
    """

    def __init__(self, stream: TextIO) -> None:
        self._stream, self.outlives_reader = stream, False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        caller = sys._getframe(1).f_globals.get("__package__") or ""
        is_own = caller.partition(".")[0] in OWN_PACKAGES
        self.write_raw(words.visible(text) if is_own else text)
        return len(text)

    def write_raw(self, text: str) -> None:
        self._tolerate_closed_pipe(lambda: self._stream.write(text))

    def flush(self) -> None:
        self._tolerate_closed_pipe(self._stream.flush)

    def _tolerate_closed_pipe(self, action: Callable[[], object]) -> None:
        try:
            action()
        except OSError as error:
            if not self.outlives_reader or error.errno not in (errno.EPIPE, errno.EIO):
                raise
            devnull = os.open(os.devnull, os.O_WRONLY)
            os.dup2(devnull, self._stream.fileno())
            os.close(devnull)


def guard_streams() -> tuple[_GuardedStream, _GuardedStream]:
    """After this, text that the tuner prints cannot control the terminal."""
    streams = sys.stdout, sys.stderr
    out, err = (s if isinstance(s, _GuardedStream) else _GuardedStream(s) for s in streams)
    sys.stdout, sys.stderr = out, err
    return out, err


def outlive_readers() -> None:
    """After this, output to a closed pipe is dropped, as Ctrl-C may end `tee` and ssh may fail."""
    for stream in guard_streams():
        stream.outlives_reader = True


def print_uncaught(_: object, error: BaseException, __: object) -> None:
    """A `sys.excepthook` that prints through the guarded stream."""
    print("".join(traceback.format_exception(error)), end="", file=sys.stderr)
