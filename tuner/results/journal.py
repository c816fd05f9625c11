"""The append-only record of a study: one JSON object a line."""

import codecs
import contextlib
import fcntl
import os
import re
import time
import weakref
from collections.abc import Iterable, Iterator
from io import FileIO
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from tuner.core.errors import InputError
from tuner.results.journal_lines import Event as Event
from tuner.results.journal_lines import decode, encode, salvage, verified_seq
from tuner.results.journal_lines import parse as parse

FORMAT = 4
LOCK_TRIES = 5
FILE_NAME = "journal.jsonl"
STATED_FORMAT = re.compile(rb'\{"event": "\w+", (?:"time": [^,]+, )?"format": (\d+)')


class Damage(NamedTuple):
    line: int
    remains: bytes
    lost: bool = True
    """False where no event is missing, as between two lines that were only joined."""


class Journal:
    """Holds the journal's lock, which the system frees however the process ends."""

    def __init__(self, folder: Path, new: bool = True) -> None:
        path = self._path = folder / FILE_NAME
        self._files: list[FileIO] = []
        self._open(path)
        if not self._lock_unless_taken():
            self._file.close()
            raise InputError(f"{folder}: this study is still running. Wait for it, or stop it.")
        self._length, self._seq, last = 0, 0, b"\n"
        with path.open("rb") as file:
            for last in _whole_lines(file):
                self._length, self._seq = self._length + len(last), self._seq + 1
        if new and self._length:
            self._file.close()
            raise InputError(f"{folder}: already holds a study. Give --out a new folder.")
        self._seq = verified_seq(last) or self._seq
        if self._length and path.stat().st_size > self._length:
            self._keep_torn_end()
        self._file.truncate(self._length)  # what a crash has torn
        if not last.endswith(b"\n"):
            self._length += self._file.write(b"\n")

    def _open(self, path: Path) -> None:
        self._file = path.open("ab", buffering=0)
        self._files.append(self._file)
        _open_files.add(self._file)

    def _lock_unless_taken(self) -> bool:
        for _ in range(LOCK_TRIES):  # a reader holds it for an instant
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return True
            time.sleep(0.05)
        return False

    def append(self, kind: str, **fields: Any) -> Event:
        """All of the event is written, or on a full disk none of it."""
        left = line = encode({"event": kind, "time": time.time(), **fields}, self._seq + 1)
        try:
            while left:
                left = left[self._file.write(left) :]
            if kind != "report":  # many, and the next other event takes them to the disk with it
                os.fsync(self._file.fileno())
        except OSError as error:
            self._file.truncate(self._length)
            raise OSError(error.errno, error.strerror, str(self._path)) from None
        self._length, self._seq = self._length + len(line), self._seq + 1
        return parse(line)  # just as a later reader will find it

    def move_to(self, draft: Path, events: Iterable[Event]) -> None:
        """Goes on in `draft`, which the caller puts in the journal's place. Both stay locked."""
        lines = [encode(event, seq) for seq, event in enumerate(events, 1)]
        self._length, self._seq = draft.write_bytes(b"".join(lines)), len(lines)
        self._open(draft)
        fcntl.flock(self._file, fcntl.LOCK_EX)

    def _keep_torn_end(self) -> None:
        torn = self._path.with_name(f"{FILE_NAME}.torn")
        # `clean` must work on a full disk.
        with contextlib.suppress(OSError), self._path.open("rb") as file, torn.open("ab") as kept:
            file.seek(self._length)
            kept.write(file.read() + b"\n")

    def close(self) -> None:
        for file in self._files:
            file.close()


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
        if not (line.endswith(b"\n") or _ends_in_an_event(line)):
            return
        if index and b"\0" in line and _rest_was_never_synced(line, file):
            return
        yield line


def _ends_in_an_event(line: bytes) -> bool:
    """Some editors save a file without its last newline."""
    return not list(salvage(line, FORMAT))[-1]


def _rest_was_never_synced(zeroed: bytes, file: BinaryIO) -> bool:
    """A power cut can leave zeros there, before later lines that did reach the disk.

    Each event but a report is synced before the next is written, so only the last can be another.
    """
    place, rest = file.tell(), file.readlines()
    file.seek(place)
    if b'{"event": "stopped"' in [zeroed, *rest][-1]:  # the driver lived to see all of it synced
        return False
    return all(b"\0" in line or line.startswith(b'{"event": "report"') for line in rest[:-1])


def is_intact(folder: Path) -> bool:
    """Whether checksums and numbers prove that no line is damaged or missing."""
    with (folder / FILE_NAME).open("rb") as file:
        return all(verified_seq(line) == seq for seq, line in enumerate(_whole_lines(file), 1))


def read_events(folder: Path) -> Iterator[Event]:
    """Those that are whole. `recovery.sound_events` makes up for the others."""
    return (entry for entry in read_entries(folder) if isinstance(entry, dict))


def read_entries(folder: Path) -> Iterator[Event | Damage]:
    path, format, explained = folder / FILE_NAME, FORMAT, False
    seq: int | None = 0
    with path.open("rb") as file:
        for number, line in enumerate(_whole_lines(file), 1):
            line = line.removeprefix(codecs.BOM_UTF8).strip()
            # Asked first, as a later format may have other checksums.
            if (stated := STATED_FORMAT.match(line)) and (format := int(stated[1])) > FORMAT:
                raise InputError(
                    f"{path}: has format {format}, and this version reads up to {FORMAT}. "
                    "Upgrade the tuner."
                )
            whole = decode(line, format)
            for part in [whole] if whole else salvage(line, format) if line else ():
                if isinstance(part, bytes):
                    lost = len(part) > 1 or part == line
                    explained = explained or lost
                    yield Damage(number, part, lost)
                elif seq is not None and part.get("seq", seq + 1) <= seq:
                    yield Damage(number, b"", lost=False)  # a line that is there twice
                else:
                    if seq is not None and part.get("seq", 0) > seq + 1 and not explained:
                        yield Damage(number, b"")
                    seq, explained = part.get("seq"), False
                    yield part
