"""`list`: the studies under a folder, each with its state and its best trial."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tuner.core.errors import InputError, TunerError
from tuner.launchers.ray_jobs import RayJobs
from tuner.report.documents import listed_document
from tuner.results import files, journal
from tuner.results.reader import read_record


def list_studies(root: Path = files.RUNS, address: str | None = None) -> list[dict[str, Any]]:
    """The entries of `list --json`, by folder. One that cannot be read is `damaged`."""
    if address:
        return list(RayJobs(address).ask("list", root, [])["studies"])
    if not root.is_dir() and root != files.RUNS:
        raise InputError(f"{root}: is not a folder. Name the one that holds your studies.")
    return [_entry(folder) for folder in sorted(study_folders(root))]


def study_folders(root: Path) -> Iterator[Path]:
    """At any depth, but not within a study or a hidden folder. Only links to studies count."""
    for parent, folders, names in os.walk(root):
        if journal.FILE_NAME in names:
            folders.clear()
            yield Path(parent)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        links = (Path(parent, name) for name in folders if Path(parent, name).is_symlink())
        yield from (link for link in links if os.access(link / journal.FILE_NAME, os.F_OK))


def _entry(folder: Path) -> dict[str, Any]:
    try:
        return listed_document(read_record(folder))
    except (TunerError, OSError, LookupError, TypeError, ValueError) as error:
        known = {"folder": str(folder), "name": folder.name, "state": "damaged"}
        return known | {"reason": str(error)} | dict.fromkeys(("best", "trials", "updated"))
