"""The copy of the user's code and data in a study's folder, and a place to run it from."""

import atexit
import contextlib
import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from tuner.results.version import Version

ABOVE = "__parent__"


def place_in_copy(path: Path, base: Path) -> str:
    """The copy's top stands for `base`, so that modules can be imported from there."""
    parts = Path(os.path.relpath(path, base)).parts
    return str(Path(*(ABOVE if part == ".." else part for part in parts)))


def code_folders(
    version: Version, copy: Path, own: Sequence[Path], working_dir: Path
) -> list[Path]:
    """Where an export finds the modules that were trained with: the user's `own`, or the copy."""
    changed = [name for name in version.changed(working_dir) if version.stored(copy, name)]
    if not any(_is_below_a_root(name, version) for name in changed):
        return list(own)
    return list(
        dict.fromkeys([*((copy / root).resolve() for root in version.roots.values()), *own])
    )


def _is_below_a_root(name: str, version: Version) -> bool:
    return any(not os.path.relpath(name, root).startswith("..") for root in version.roots)


def build_view(stored: Mapping[Path, Path], folders: Sequence[Path]) -> Path:
    """A mirror of the whole file system, in which each path of `stored` has its stored content.

    All else is a link to the original, so relative paths lead where they did. `folders` are
    real ones there. It lasts until this process ends, and what was written there is then kept.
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
        with contextlib.suppress(OSError):  # it is gone, or may not be listed
            for path in folder.iterdir():
                if not (
                    path in real or path in stored or path == view or path.name == "__pycache__"
                ):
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
                ours = made.is_symlink() or path in real or made.name == "__pycache__"
                if ours or modified == copied_at.get(path):
                    continue
                supersedes = path.is_file() and path.stat().st_mtime_ns <= modified
                if path in copied_at or (path.exists() and not supersedes):
                    path = folder / f"{made.name}.{view.name}"
                shutil.move(made, path)
    shutil.rmtree(view, ignore_errors=True)
