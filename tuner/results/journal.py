"""The append-only record of a study: one JSON object a line."""

import contextlib
import fcntl
import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from tuner.errors import InputError

FORMAT = 2
LOCK_TRIES = 5
FILE_NAME = "journal.jsonl"
Event = dict[str, Any]


class Journal:
    """Holds the journal's lock, which the system frees however the process ends."""

    def __init__(self, folder: Path, new: bool = True) -> None:
        path = folder / FILE_NAME
        self._file = path.open("x" if new else "a", encoding="utf-8")
        if new:
            fcntl.flock(self._file, fcntl.LOCK_EX)
        elif self._lock_unless_taken():
            self._file.truncate(path.read_bytes().rfind(b"\n") + 1)  # a line torn by a crash
        else:
            self._file.close()
            raise InputError(f"{folder}: this study is still running. Wait for it, or stop it.")

    def _lock_unless_taken(self) -> bool:
        for _ in range(LOCK_TRIES):  # a reader holds it for an instant
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return True
            time.sleep(0.05)
        return False

    def append(self, kind: str, **fields: Any) -> Event:
        line = json.dumps({"event": kind, "time": time.time(), **fields}, allow_nan=False)
        self._file.write(line + "\n")
        self._file.flush()
        if kind != "report":  # many, and the next other event takes them to the disk with it
            os.fsync(self._file.fileno())
        return parse(line)  # just as a later reader will find it

    def close(self) -> None:
        self._file.close()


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


def read_events(folder: Path) -> Iterator[Event]:
    path = folder / FILE_NAME
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if not line.endswith(b"\n"):
                return  # still being written, or torn by a crash
            try:
                event = parse(line)
                version = event["format"] if number == 1 else event.get("format", FORMAT)
                newer = version > FORMAT
            except (ValueError, KeyError, TypeError, AttributeError):
                raise InputError(f"{path}:{number}: is damaged. Restore or remove it.") from None
            if newer:
                raise InputError(
                    f"{path}: has format {version}, and this version reads up to {FORMAT}. "
                    "Upgrade the tuner."
                )
            yield event
