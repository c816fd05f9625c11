"""The version of the user's code and data that a study's results come from, as it is journalled."""

import hashlib
import os
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from stat import S_ISREG
from typing import Any, TypedDict

MAX_NAMED = 5


class File(TypedDict):
    sha256: str
    copy: str | None
    """Its place in the folder's copy of the code, if it is there."""
    read: bool
    """Whether the code is known to read it. Otherwise it may, as through a C library."""


@dataclass
class Version:
    """Names start from the study's working directory, unless the code reads an absolute path."""

    files: dict[str, File] = field(default_factory=dict)
    roots: dict[str, str] = field(default_factory=dict)
    """The folders that modules are imported from, and their places in the copy."""
    outputs: set[str] = field(default_factory=set)
    """Files that the code writes."""
    journalled: bool = False

    @property
    def modules(self) -> list[str]:
        """The top-level ones."""
        sources = [name for name in self.files if name.endswith(".py") and name[0] != "/"]
        below = (Path(os.path.relpath(name, root)) for name in sources for root in self.roots)
        return sorted({path.parts[0].removesuffix(".py") for path in below} - {".."})

    def apply(self, event: dict[str, Any]) -> None:
        """An event with `roots` begins a version, and the others add to it."""
        if "roots" in event:
            self.files, self.roots, self.journalled = {}, event["roots"], True
        self.outputs.update(event.get("outputs", ()))
        files = self.files | event.get("files", {})
        self.files = {name: file for name, file in files.items() if name not in self.outputs}

    def changed(self, working_dir: Path) -> list[str]:
        """The files that differ now, or are gone."""
        # Asked at every report, of a whole data set. A `Path` would take most of that time.
        paths = {name: os.path.join(working_dir, name) for name in self.files}  # noqa: PTH118
        return [
            name
            for name, path in paths.items()
            if digest(os.path.normpath(path)) != self.files[name]["sha256"]
        ]

    def stored(self, copy: Path, name: str) -> Path | None:
        """Where the folder's copy has a file, unless it lacks it or has another in its place."""
        file = self.files[name]
        path = copy / file["copy"] if file["copy"] else None
        return path if path and digest(path) == file["sha256"] else None

    @classmethod
    def of_older_copy(cls, copy: Path, code_folders: list[Path], working_dir: Path) -> "Version":
        """Formats 1 to 3 have no digests, but may have copied the modules."""
        version = cls(roots={os.path.relpath(one, working_dir): "." for one in code_folders})
        for path in sorted(copy.rglob("*.py")) if code_folders else ():
            below = path.relative_to(copy)
            home = next((one for one in code_folders if (one / below).exists()), code_folders[0])
            name = os.path.relpath(home / below, working_dir)
            version.files[name] = File(sha256=digest(path) or "", copy=str(below), read=True)
        return version


def listed(names: list[str]) -> str:
    more = f" and {len(names) - MAX_NAMED:,} more" * (len(names) > MAX_NAMED)
    return ", ".join(names[:MAX_NAMED]) + more


def absolute(working_dir: Path, name: str) -> Path:
    """Follows no link, since a copy must lie where the code looks for the file."""
    return Path(os.path.normpath(working_dir / name))


def digest(path: Path | str) -> str | None:
    """None for what is no readable file."""
    try:
        found = os.stat(path)  # noqa: PTH116
        stamp = (found.st_dev, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)
        return _digest(str(path), stamp) if S_ISREG(found.st_mode) else None
    except OSError:
        return None


@lru_cache(maxsize=2**20)
def _digest(path: str, stamp: tuple[int, ...]) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
