"""The studies below the root folder, each kept in memory and brought up to date when asked for."""

import contextlib
import itertools
import threading
from pathlib import Path

from flask import abort

from tuner.app.list_ import study_folders
from tuner.core import words
from tuner.results import journal
from tuner.results.events import Key, Reported
from tuner.results.following import Follower
from tuner.results.record import StudyRecord
from tuner.web.analysis import Analyst

_versions = itertools.count(1)


class Study:
    def __init__(self, name: str, folder: Path) -> None:
        self.name, self.folder, self.analyst = name, folder, Analyst()
        self._follower, self._lock = Follower(folder), threading.Lock()
        self._record: StudyRecord | None = None
        self._version = 0

    def read(self) -> tuple[StudyRecord, int]:
        """The record, and a number that changes whenever the record does."""
        with self._lock:
            if (record := self._follower.read()) is not self._record:
                self._record, self._version = record, next(_versions)
            return record, self._version

    def reports(self, run: Key) -> list[Reported]:
        with self._lock:
            return self._follower.reports(run)


class Studies:
    """A request names a study, and never gives a path: so nothing else can be reached."""

    def __init__(self, root: Path) -> None:
        self.root, self._lock = root, threading.Lock()
        self._known: dict[str, Study] = {}

    def all(self) -> list[Study]:
        with self._lock:
            found = {self._name(folder): folder for folder in study_folders(self.root)}
            self._known = {
                name: self._known.get(name) or Study(name, folder)
                for name, folder in found.items()
                if name in self._known or not _is_being_created(folder)
            }
            return list(self._known.values())

    def named(self, name: str) -> Study:
        if name not in self._known:
            self.all()
        return self._known.get(name) or abort(404, f"{self.root}: holds no study '{name}'.")

    def _name(self, folder: Path) -> str:
        """For a root that is a study itself, the name is a dot."""
        return words.visible_line(str(folder.relative_to(self.root)))


def _is_being_created(folder: Path) -> bool:
    """Its journal has no line yet, and would look damaged."""
    with contextlib.suppress(OSError):
        return not journal.exists(folder)
    return False
