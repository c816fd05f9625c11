"""Tells the readers of a study's folder where the dashboard of its Ray cluster is."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from tuner.results.record import StudyRecord

FILE_NAME = ".dashboard"
ADDRESS = re.compile(r"http://[\w.\[\]:-]+", re.ASCII)


@contextlib.contextmanager
def announcing(folder: Path, address: str | None) -> Iterator[None]:
    """Without an address, it still removes the one that a killed driver left."""
    path = folder.absolute() / FILE_NAME
    path.unlink(missing_ok=True)
    with contextlib.suppress(OSError):  # a link is not worth failing a study for
        if address:
            path.write_text(address)
    try:
        yield
    finally:
        path.unlink(missing_ok=True)


def address_of(record: StudyRecord) -> str | None:
    with contextlib.suppress(OSError, ValueError):
        if record.state == "running":
            found = ADDRESS.fullmatch((record.folder / FILE_NAME).read_text())
            return found and found[0]
    return None
