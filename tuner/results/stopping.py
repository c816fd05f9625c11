"""Asks a study's driver to stop through its folder, which works from any machine that has it."""

import time
from pathlib import Path

from tuner.core.errors import TunerError
from tuner.results import journal
from tuner.results.reader import read_record

REQUEST = ".stop"
SECONDS_TO_STOP = 120


def stop(folder: Path) -> bool:
    """Waits for the driver to save and exit. Returns whether one was running."""
    if read_record(folder).state != "running":
        return False
    deadline = time.monotonic() + SECONDS_TO_STOP
    while journal.is_being_written(folder):
        if time.monotonic() > deadline:
            raise TunerError(f"{folder}: its driver does not answer. Kill it; `resume` will work.")
        (folder / REQUEST).touch()
        time.sleep(0.2)
    forget_request(folder)
    return True


def is_requested(folder: Path) -> bool:
    return (folder / REQUEST).exists()


def forget_request(folder: Path) -> None:
    (folder / REQUEST).unlink(missing_ok=True)
