"""The copy of the user's code and data in a study's folder, and a place to run it from."""

import atexit
import contextlib
import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

ABOVE = "__parent__"


def place_in_copy(path: Path, base: Path) -> str:
    """The path of a file within the copy, whose top corresponds to `base`."""
    parts = Path(os.path.relpath(path, base)).parts
    return str(Path(*(ABOVE if part == ".." else part for part in parts)))


def build_view(stored: Mapping[Path, Path], folders: Sequence[Path]) -> Path:
    """A mirror of the whole file system, in which each path of `stored` has its stored content.

    Everything else is a link to the original, so relative paths still work. `folders` are made as
    real folders. When this process ends, files written to the mirror move to their real paths.
    """
    view = Path(tempfile.mkdtemp(prefix="tuner-code-")).resolve()
    real = {*folders, *(parent for path in (*stored, *folders) for parent in path.parents)}
    copied_at: dict[Path, int] = {}
    atexit.register(_remove_view, view, copied_at, real, os.getpid())
    for folder in sorted(real):
        within(view, folder).mkdir(exist_ok=True)
    for path, source in stored.items():
        copied_at[path] = Path(shutil.copy2(source, within(view, path))).stat().st_mtime_ns
    for folder in real:
        with contextlib.suppress(OSError):  # the folder is gone or unreadable
            for path in folder.iterdir():
                is_made = path in real or path in stored
                if not (is_made or path == view or path.name == "__pycache__"):
                    within(view, path).symlink_to(path)
    return view


def within(view: Path, path: Path) -> Path:
    return view / path.relative_to("/")


def _remove_view(view: Path, copied_at: dict[Path, int], real: set[Path], owner: int) -> None:
    if os.getpid() != owner:  # a simulator's fork
        return
    for folder in real:
        with contextlib.suppress(OSError):
            for made in within(view, folder).iterdir():
                path, modified = folder / made.name, made.lstat().st_mtime_ns
                is_mirror = made.is_symlink() or path in real or made.name == "__pycache__"
                if is_mirror or modified == copied_at.get(path):
                    continue
                supersedes = path.is_file() and path.stat().st_mtime_ns <= modified
                if path in copied_at or (path.exists() and not supersedes):
                    path = folder / f"{made.name}.{view.name}"
                shutil.move(made, path)
    shutil.rmtree(view, ignore_errors=True)
