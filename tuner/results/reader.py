"""Reads a study's record from its folder."""

from pathlib import Path

from tuner.core.errors import InputError
from tuner.results import journal, recovery
from tuner.results.record import GONE, StudyRecord


def read_record(folder: Path, alive: bool | None = None) -> StudyRecord:
    """`alive` says whether a driver has the study, where the journal's lock cannot."""
    try:
        # Asked first: a driver that ends in between has written its last event by then.
        alive = journal.is_being_written(folder) if alive is None else alive
        events = recovery.sound_events(folder, StudyRecord)
        record = StudyRecord(folder, next(events))
        for event in events:
            record.apply(event)
    except (FileNotFoundError, NotADirectoryError, StopIteration):
        raise InputError(
            f"{folder}: holds no study. Name the folder that run or train printed, under runs/."
        ) from None
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise InputError(f"{folder / journal.FILE_NAME}: is damaged ({error!r}).") from None
    if alive:  # perhaps still starting Ray
        record.state, record.reason = "running", None
    elif record.state == "running":
        record.stop("interrupted", GONE)
    return record
