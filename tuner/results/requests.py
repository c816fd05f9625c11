"""Requests to steer a study, as numbered files in its folder.

Any process may post one. Whoever holds the journal's lock takes it, and writes the answer into it.
"""

import contextlib
import time
from collections.abc import Container, Iterator, Sequence
from itertools import count
from pathlib import Path

import msgspec

from trainables.common import atomic
from tuner.results.events import Command, Request

FOLDER = "requests"
STOPPED = "it was stopped by request"


class Answer(msgspec.Struct):
    text: str
    trial: int | None = None
    refused: bool = False
    stored: bool = False
    """Whether no driver was running the study."""


class Posted(msgspec.Struct):
    request: Request
    answer: Answer | None = None


def post(folder: Path, command: Command, settings: Sequence[str], trial: int | None) -> Request:
    for number in count(max(_numbers(folder), default=0) + 1):
        (folder / FOLDER).mkdir(exist_ok=True)
        with contextlib.suppress(FileExistsError, FileNotFoundError):  # another poster came first
            _path(folder, number).touch(exist_ok=False)
            break
    request = Request(
        number=number, command=command, settings=list(settings), trial=trial, sent=time.time()
    )
    write(folder, Posted(request))
    return request


def write(folder: Path, posted: Posted) -> None:
    path = _path(folder, posted.request["number"])
    atomic.write_atomically(path, msgspec.json.encode(posted))


def read(folder: Path, number: int) -> Posted | None:
    """None for a file that is gone, damaged, or not yet written."""
    with contextlib.suppress(OSError, ValueError, msgspec.DecodeError):
        posted = msgspec.json.decode(_path(folder, number).read_bytes(), type=Posted)
        return posted if posted.request["number"] == number else None
    return None


def read_all(folder: Path, but: Container[int] = ()) -> Iterator[Posted]:
    """Oldest first."""
    return filter(None, (read(folder, one) for one in _numbers(folder) if one not in but))


def unanswered(folder: Path) -> list[Request]:
    return [posted.request for posted in read_all(folder) if posted.answer is None]


def withdraw(folder: Path, request: Request) -> None:
    _path(folder, request["number"]).unlink(missing_ok=True)
    with contextlib.suppress(OSError):  # it holds others
        (folder / FOLDER).rmdir()


def _numbers(folder: Path) -> list[int]:
    names = (path.stem for path in (folder / FOLDER).glob("*.json"))
    return sorted(int(name) for name in names if name.isdecimal())


def _path(folder: Path, number: int) -> Path:
    return folder / FOLDER / f"{number:04d}.json"
