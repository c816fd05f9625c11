"""The version of the user's code and data that a study's results come from, as it is journalled."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from stat import S_ISREG
from typing import TypedDict

MAX_NAMED = 5


class File(TypedDict):
    sha256: str
    copy: str | None
    """Its path within the folder's copy of the code, if it was copied."""
    read: bool
    """Whether the code is known to read it. Reads by a C library go unseen."""


@dataclass
class Version:
    """File names are relative to the working directory, unless the code uses absolute ones."""

    files: dict[str, File] = field(default_factory=dict)
    roots: dict[str, str] = field(default_factory=dict)
    """The folders that modules are imported from, and their places in the copy."""
    outputs: set[str] = field(default_factory=set)
    """Files that the code writes."""
    main: str | None = None
    """The digest of the code that lives in `__main__`."""
    journalled: bool = False

    @property
    def modules(self) -> list[str]:
        """The names of the top-level modules."""
        sources = [name for name in self.files if name.endswith(".py") and name[0] != "/"]
        below = (Path(os.path.relpath(name, root)) for name in sources for root in self.roots)
        return sorted({path.parts[0].removesuffix(".py") for path in below} - {".."})

    def update(
        self,
        files: Mapping[str, File] = {},
        outputs: Iterable[str] = (),
        roots: dict[str, str] | None = None,
    ) -> None:
        """Adds to this version, or with `roots` starts a new one."""
        if roots is not None:
            self.files, self.roots, self.journalled = {}, roots, True
        self.outputs.update(outputs)
        known = {**self.files, **files}
        self.files = {name: file for name, file in known.items() if name not in self.outputs}

    def changed(self, working_dir: Path) -> list[str]:
        """The files that differ now, or are gone."""
        # This runs at every report, over a whole data set, and `Path` would take most of its time.
        paths = {name: os.path.join(working_dir, name) for name in self.files}  # noqa: PTH118
        return [
            name
            for name, path in paths.items()
            if digest(os.path.normpath(path)) != self.files[name]["sha256"]
        ]

    def stored(self, copy: Path, name: str) -> Path | None:
        """The path of a file in the folder's copy, unless it is missing or has other content."""
        file = self.files[name]
        path = copy / file["copy"] if file["copy"] else None
        return path if path and digest(path) == file["sha256"] else None


def listed(names: list[str]) -> str:
    more = f" and {len(names) - MAX_NAMED:,} more" * (len(names) > MAX_NAMED)
    return ", ".join(names[:MAX_NAMED]) + more


def absolute(working_dir: Path, name: str) -> Path:
    """Does not resolve links, since a copy must lie at the path that the code opens."""
    return Path(os.path.normpath(working_dir / name))


def digest(path: Path | str) -> str | None:
    """The SHA-256 of a file, or None if it is not a readable regular file."""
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
