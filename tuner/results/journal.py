"""The append-only record of a study: one JSON object a line."""

import contextlib
import fcntl
import json
import os
import time
import weakref
from collections.abc import Iterator
from io import FileIO
from pathlib import Path
from typing import Any, BinaryIO

from pydantic_core import from_json

from tuner.errors import InputError

FORMAT = 4
LOCK_TRIES = 5
FILE_NAME = "journal.jsonl"
Event = dict[str, Any]


class Journal:
    """Holds the journal's lock, which the system frees however the process ends."""

    def __init__(self, folder: Path, new: bool = True) -> None:
        path = folder / FILE_NAME
        self._file = path.open("ab", buffering=0)
        _open_files.add(self._file)
        if not self._lock_unless_taken():
            self._file.close()
            raise InputError(f"{folder}: this study is still running. Wait for it, or stop it.")
        with path.open("rb") as file:
            self._length = sum(map(len, _whole_lines(file)))
        if new and self._length:
            self._file.close()
            raise InputError(f"{folder}: already holds a study. Give --out a new folder.")
        self._file.truncate(self._length)  # what a crash has torn

    def _lock_unless_taken(self) -> bool:
        for _ in range(LOCK_TRIES):  # a reader holds it for an instant
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return True
            time.sleep(0.05)
        return False

    def append(self, kind: str, **fields: Any) -> Event:
        """All of the event is written, or on a full disk none of it."""
        line = json.dumps({"event": kind, "time": time.time(), **fields}, allow_nan=False)
        left = content = f"{line}\n".encode()
        try:
            while left:
                left = left[self._file.write(left) :]
            if kind != "report":  # many, and the next other event takes them to the disk with it
                os.fsync(self._file.fileno())
        except OSError as error:
            self._file.truncate(self._length)
            raise OSError(error.errno, error.strerror, self._file.name) from None
        self._length += len(content)
        return parse(line)  # just as a later reader will find it

    def close(self) -> None:
        self._file.close()


def _let_go() -> None:
    """A simulator's forked process may outlive the driver, and must not keep its lock."""
    for file in _open_files:
        file.close()


_open_files: weakref.WeakSet[FileIO] = weakref.WeakSet()
os.register_at_fork(after_in_child=_let_go)


def exists(folder: Path) -> bool:
    """Not if its first line was never finished."""
    try:
        with (folder / FILE_NAME).open("rb") as file:
            return next(_whole_lines(file), None) is not None
    except (FileNotFoundError, NotADirectoryError):
        return False


def parse(line: str | bytes) -> Event:
    """Faster than `json.loads`, and all events share one copy of each key."""
    try:
        event: Event = from_json(line)
    except ValueError:  # it refuses the lone surrogates that stand for a file name's stray bytes
        event = json.loads(line)
    return event


def is_being_written(folder: Path) -> bool:
    with (folder / FILE_NAME).open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def _whole_lines(file: BinaryIO) -> Iterator[bytes]:
    """Up to one that is still being written, or that a crash has torn."""
    for index, line in enumerate(file):
        if not line.endswith(b"\n") or (index and b"\0" in line and _rest_was_never_synced(file)):
            return
        yield line


def _rest_was_never_synced(file: BinaryIO) -> bool:
    """A power cut can leave zeros there, before later lines that did reach the disk.

    Each event but a report is synced before the next is written, so only the last can be another.
    """
    place, rest = file.tell(), file.readlines()
    file.seek(place)
    return all(b"\0" in line or line.startswith(b'{"event": "report"') for line in rest[:-1])


def read_events(folder: Path) -> Iterator[Event]:
    path = folder / FILE_NAME
    with path.open("rb") as file:
        for number, line in enumerate(_whole_lines(file), 1):
            try:
                event = parse(line)
                version = event["format"] if number == 1 else event.get("format", FORMAT)
                newer = version > FORMAT
            except (ValueError, KeyError, TypeError, AttributeError):
                mend = "Restore the file, or remove that line"
                raise InputError(f"{path}:{number}: is damaged. {mend}.") from None
            if newer:
                raise InputError(
                    f"{path}: has format {version}, and this version reads up to {FORMAT}. "
                    "Upgrade the tuner."
                )
            yield event
