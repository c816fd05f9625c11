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
from typing import BinaryIO, NamedTuple, TypeVar

import msgspec
from tenacity import retry, stop_after_attempt, wait_fixed

from tuner.core.errors import InputError
from tuner.results.events import FORMAT, Event, Reported
from tuner.results.journal_lines import decode, encode, salvage, verified_seq

FILE_NAME = "journal.jsonl"
STATED_FORMAT = re.compile(rb'\{"event": "\w+", (?:"time": [^,]+, )?"format": (\d+)')
E = TypeVar("E", bound=Event)


class Damage(NamedTuple):
    line: int
    remains: bytes
    lost: bool = True
    """False where no event is missing, as between two lines that were only joined."""


class StillRunning(InputError):
    """Another process holds the journal's lock."""


class Journal:
    """Writes a journal and holds its lock, which the system releases however the process ends."""

    def __init__(self, folder: Path, new: bool = True) -> None:
        path = self._path = folder / FILE_NAME
        self._files: list[FileIO] = []
        self._open(path)
        try:
            self._lock()
        except BlockingIOError:
            self._file.close()
            raise StillRunning(
                f"{folder}: this study is still running. Wait for it, or stop it."
            ) from None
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
        self._file.truncate(self._length)  # drops a line that a crash cut off
        if not last.endswith(b"\n"):
            self._length += self._file.write(b"\n")

    def _open(self, path: Path) -> None:
        self._file = path.open("ab", buffering=0)
        self._files.append(self._file)
        _open_files.add(self._file)

    @retry(stop=stop_after_attempt(5), wait=wait_fixed(0.05), reraise=True)
    def _lock(self) -> None:
        """Retried, because a reader holds the lock for an instant."""
        fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def append(self, event: E) -> E:
        """Writes the whole event, or on a full disk none of it. Returns it as a reader finds it."""
        event.time = time.time()
        left = line = encode(event, self._seq + 1)
        written = decode(line)  # before writing, so that an invalid event never reaches the file
        assert isinstance(written, type(event))
        try:
            while left:
                left = left[self._file.write(left) :]
            if not isinstance(event, Reported):  # too frequent; the next other event syncs them
                os.fsync(self._file.fileno())
        except OSError as error:
            self._file.truncate(self._length)
            raise OSError(error.errno, error.strerror, str(self._path)) from None
        self._length, self._seq = self._length + len(line), self._seq + 1
        return written

    def move_to(self, draft: Path, events: Iterable[Event]) -> None:
        """Continues in `draft`, which the caller renames to the journal. Both files stay locked."""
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


def _close_after_fork() -> None:
    """A simulator's forked process may outlive the driver, and must not keep its lock."""
    for file in _open_files:
        file.close()


_open_files: weakref.WeakSet[FileIO] = weakref.WeakSet()
os.register_at_fork(after_in_child=_close_after_fork)


def exists(folder: Path) -> bool:
    """Whether the folder has a journal with at least one whole line."""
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
    """The lines before one that is still being written, or that a crash cut off."""
    for index, line in enumerate(file):
        # Some editors save a file without its last newline, so a whole event counts as a line.
        if not line.endswith(b"\n") and list(salvage(line))[-1]:
            return
        if index and b"\0" in line and _rest_was_never_synced(line, file):
            return
        yield line


def _rest_was_never_synced(zeroed: bytes, file: BinaryIO) -> bool:
    """A power cut can leave zeros in a line, before later lines that did reach the disk.

    Every event except a report is synced before the next is written, so all but the last of the
    unsynced lines are reports.
    """
    place, rest = file.tell(), file.readlines()
    file.seek(place)
    if b'{"event": "stopped"' in [zeroed, *rest][-1]:  # the driver synced everything
        return False
    return all(b"\0" in line or line.startswith(b'{"event": "report"') for line in rest[:-1])


def is_intact(folder: Path) -> bool:
    """Whether checksums and numbers prove that no line is damaged or missing."""
    with (folder / FILE_NAME).open("rb") as file:
        return all(verified_seq(line) == seq for seq, line in enumerate(_whole_lines(file), 1))


def read_events(folder: Path) -> Iterator[Event]:
    """The undamaged events. `recovery.recovered_events` rebuilds the others too."""
    return (entry for entry in read_entries(folder) if isinstance(entry, Event))


def read_since(folder: Path, offset: int) -> tuple[list[Event], int]:
    """The undamaged events from a byte offset on, and the offset to pass next time.

    Start with 0. An offset stays valid until a repair replaces the file.
    """
    with (path := folder / FILE_NAME).open("rb") as file:
        file.seek(offset)
        lines = list(_whole_lines(file))
    found = [entry for entry in _entries(path, lines) if isinstance(entry, Event)]
    return found, offset + sum(map(len, lines))


def read_entries(folder: Path) -> Iterator[Event | Damage]:
    with (path := folder / FILE_NAME).open("rb") as file:
        yield from _entries(path, _whole_lines(file))


def _entries(path: Path, lines: Iterable[bytes]) -> Iterator[Event | Damage]:
    seq: int | None = 0
    gap_is_reported = False
    for number, line in enumerate(lines, 1):
        line = line.removeprefix(codecs.BOM_UTF8).strip()
        whole = _decode_known(path, line)
        for part in [whole] if whole else salvage(line) if line else ():
            if isinstance(part, bytes):
                lost = len(part) > 1 or part == line
                gap_is_reported = gap_is_reported or lost
                yield Damage(number, part, lost)
            elif seq is not None and part.seq is not None and part.seq <= seq:
                yield Damage(number, b"", lost=False)  # a duplicate line
            else:
                if seq is not None and (part.seq or 0) > seq + 1 and not gap_is_reported:
                    yield Damage(number, b"")
                seq, gap_is_reported = part.seq, False
                yield part


def _decode_known(path: Path, line: bytes) -> Event | None:
    # The format is checked first, as a later one may have other checksums.
    if (stated := STATED_FORMAT.match(line)) and int(stated[1]) > FORMAT:
        problem = f"has format {int(stated[1])}, and this version reads up to {FORMAT}"
    else:
        try:
            return decode(line)
        except msgspec.ValidationError as error:
            problem = f"holds an event that this version cannot read ({error})"
    raise InputError(f"{path}: {problem}. Upgrade the tuner.")
