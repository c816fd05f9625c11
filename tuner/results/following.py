"""Follows a study as its journal grows, reading only the new lines."""

import contextlib
from array import array
from collections import defaultdict
from collections.abc import Iterable
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from tuner.results import journal, recovery
from tuner.results.events import FORMAT, Created, Key, Reopened, Reported
from tuner.results.journal_lines import decode, verified_seq
from tuner.results.reader import note_driver, read_record
from tuner.results.record import StudyRecord
from tuner.results.trial_record import ACTIVE_STATES, UNFINISHED, TrialRecord

SortKeys = dict[tuple[int, str, int], tuple[Any, ...]]


class Snapshot(StudyRecord):
    """A record to read while the original goes on. It shares the runs that are not training."""

    def __init__(self, record: StudyRecord, sort_keys: SortKeys) -> None:
        """`sort_keys` is shared by the snapshots of one record, as most trials no longer change."""
        vars(self).update(vars(record))
        self._sort_keys = sort_keys
        self.trials, self.confirmation_runs = (
            [copy(run) if run.state in ACTIVE_STATES else run for run in runs]
            for runs in (record.trials, record.confirmation_runs)
        )

    def best_trials(self, among: Iterable[int] | None = None) -> list[TrialRecord]:
        return list(self._ranked) if among is None else super().best_trials(among)

    def sort_key(self, trial: TrialRecord) -> tuple[Any, ...]:
        if trial.state in UNFINISHED:
            return super().sort_key(trial)
        if (name := (trial.id, trial.state, len(trial.curve))) not in self._sort_keys:
            self._sort_keys[name] = super().sort_key(trial)
        return self._sort_keys[name]

    @cached_property
    def _ranked(self) -> list[TrialRecord]:
        """Not from the leaderboard, which is the original's."""
        return super().best_trials(range(len(self.trials)))


class Follower:
    """A journal that is damaged, or of a format without checksums, is read whole at each change."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._path = folder, folder / journal.FILE_NAME
        self._latest: tuple[object, StudyRecord] | None = None
        self._forget()

    def read(self) -> StudyRecord:
        """Equal to what `read_record` gives. It is the same object until the study changes."""
        alive, found = journal.is_being_written(self.folder), self._path.stat()
        stamp = (alive, found.st_ino, found.st_size, found.st_mtime_ns)
        if not self._latest or self._latest[0] != stamp:
            if self._catch_up() and self._record:
                self._latest = stamp, note_driver(Snapshot(self._record, self._sort_keys), alive)
            else:
                self._forget()
                self._latest = stamp, Snapshot(read_record(self.folder, alive), {})
        return self._latest[1]

    def reports(self, run: Key) -> list[Reported]:
        """One run's reports, which the record does not keep."""
        with self._path.open("rb") as file:
            lines = (decode(_line_at(file, offset)) for offset in self._reports.get(run, ()))
            events = lines if self._record else recovery.recovered_events(self.folder)
            return [one for one in events if isinstance(one, Reported) and one.run == run]

    def _forget(self) -> None:
        self._record: StudyRecord | None = None
        self._sort_keys: SortKeys = {}
        self._offset, self._seq, self._last_line = 0, 0, b""
        self._reports: dict[Key, array[int]] = defaultdict(lambda: array("q"))
        """The offsets of each run's reports."""

    def _catch_up(self) -> bool:
        """Returns whether every line was intact and in its place."""
        errors = (LookupError, TypeError, ValueError, msgspec.ValidationError)
        with self._path.open("rb") as file, contextlib.suppress(*errors):
            if (
                self._record
                and _line_at(file, self._offset - len(self._last_line)) != self._last_line
            ):
                self._forget()  # it was repaired, or another study has taken the folder
                file.seek(0)
            for line in file:
                if not line.endswith(b"\n"):  # still being written, unless it is whole
                    return not verified_seq(line)
                if not self._apply(line):
                    return False
            return True
        return False

    def _apply(self, line: bytes) -> bool:
        if not (event := decode(line)) or event.seq != self._seq + 1:
            return False
        if isinstance(event, Reported):
            self._reports[event.run].append(self._offset)
        elif isinstance(event, Created | Reopened) and event.format > FORMAT:
            return False
        if self._record:
            self._record.apply(event)
        elif isinstance(event, Created):
            self._record = StudyRecord(self.folder, event)
        self._offset, self._seq, self._last_line = self._offset + len(line), event.seq, line
        return self._record is not None


def _line_at(file: BinaryIO, offset: int) -> bytes:
    file.seek(offset)
    return file.readline()
