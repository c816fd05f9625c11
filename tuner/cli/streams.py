"""The standard streams of a command, on which text stays text and a reader may go away."""

import errno
import inspect
import os
import sys
import traceback
import unicodedata
from collections.abc import Callable
from typing import Any, TextIO

from tuner.core import words

OUR_PACKAGES = ("tuner", "trainables")


class _Stream:
    """Spells out the control characters that our own modules print, which come from users' values.

    Rich, progress bars and users' code send theirs on purpose, so the caller decides.
    """

    def __init__(self, stream: TextIO) -> None:
        self._stream, self.outlives_reader = stream, False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        frame = inspect.currentframe()
        caller = frame.f_back.f_globals.get("__package__") if frame and frame.f_back else None
        is_ours = (caller or "").partition(".")[0] in OUR_PACKAGES
        self.write_as_it_is(words.visible(text) if is_ours else text)
        return len(text)

    def write_as_it_is(self, text: str) -> None:
        self._try(lambda: self._stream.write(text))

    def flush(self) -> None:
        self._try(self._stream.flush)

    def _try(self, act: Callable[[], object]) -> None:
        try:
            act()
        except OSError as error:
            if not self.outlives_reader or error.errno not in (errno.EPIPE, errno.EIO):
                raise
            nowhere = os.open(os.devnull, os.O_WRONLY)
            os.dup2(nowhere, self._stream.fileno())
            os.close(nowhere)


def guard_streams() -> tuple[_Stream, _Stream]:
    """From here on, nothing that we print can steer the terminal."""
    out, err = (s if isinstance(s, _Stream) else _Stream(s) for s in (sys.stdout, sys.stderr))
    sys.stdout, sys.stderr = out, err
    return out, err


def outlive_readers() -> None:
    """From here on, output that no one reads is dropped: Ctrl-C may end `tee` too, or ssh drop."""
    for stream in guard_streams():
        stream.outlives_reader = True


def print_document(text: str) -> None:
    """For output that a program may read, so its values must stay as they are.

    YAML and JSON escape control characters themselves, so any that are left lie in comments.
    """
    kept = (words.visible(c) if unicodedata.category(c) in ("Cc", "Cs") else c for c in text)
    guard_streams()[0].write_as_it_is("".join(kept))


def print_uncaught(_: object, error: BaseException, __: object) -> None:
    """For `sys.excepthook`."""
    print("".join(traceback.format_exception(error)), end="", file=sys.stderr)
