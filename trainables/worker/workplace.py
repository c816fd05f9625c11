"""Gives a worker the user's code and data: the originals, or else a copy."""

import contextlib
import json
import os
import shutil
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from trainables.common import file_use
from trainables.common.code_paths import set_import_paths
from trainables.common.file_use import FileUse, fingerprint
from trainables.common.isolation import isolated
from trainables.worker.job import View, Workplace

MANIFEST, FILES = "tuner-workspace.json", "files"
HELD = ".held-by-tuner"


_view: View | None = None
_mirror: tuple[Path, Path] | None = None
"""The folder that the code seems to lie in, and the one that stands for it."""


def enter(workplace: Workplace) -> None:
    """For a worker, which may be on another machine than the driver."""
    working_dir, import_paths, view = workplace
    sent = _sent() if view and not view.path.exists() else None
    mirror = (sent.root, _held(sent.folder)) if sent else None if view else _original_and_copy()
    import_from(import_paths, view, mirror)
    with contextlib.suppress(OSError):  # a study that names no file needs no such folder
        os.chdir(here(working_dir))


def enter_as_driver(working_dir: Path, import_paths: Sequence[Path], view: View | None) -> None:
    import_from(import_paths, view)
    os.chdir(here(working_dir))
    if view:
        _import_from_when_isolated(import_paths, view)


@isolated
def _import_from_when_isolated(import_paths: Sequence[Path], view: View) -> None:
    import_from(import_paths, view)


def import_from(
    import_paths: Sequence[Path], view: View | None, sent: tuple[Path, Path] | None = None
) -> None:
    """Sets the import paths, and forgets the modules of any other version."""
    global _view, _mirror
    originals = [str(_original(Path(entry))) if entry else entry for entry in sys.path]
    _mirror = sent or (view and (Path("/"), view.path))
    if view != _view:
        roots = set(map(str, view.roots if view else ()))
        sys.path[:] = (str(here(Path(entry))) if entry in roots else entry for entry in originals)
        forget([name for one in (view, _view) if one for name in one.modules])
    _view = view
    set_import_paths(map(here, import_paths))


def forget(modules: Sequence[str]) -> None:
    """Removes these top-level modules of the user's, so that they are imported again."""
    for name, module in list(sys.modules.items()):
        known = getattr(module, "__dict__", {})
        if name.partition(".")[0] in modules and file_use.is_user_file(known.get("__file__") or ""):
            del sys.modules[name]


def files_used() -> FileUse:
    """The files that the user's code has used since the last call, by their original paths."""
    return at_original_paths(file_use.take())


def at_original_paths(use: FileUse) -> FileUse:
    sets = (use.modules, use.read, use.relative, use.written)
    modules, read, relative, written = ({str(_original(Path(p))) for p in one} for one in sets)
    bypassed = (use.modules | use.read) & (modules | read) if _view else set()
    return FileUse(modules, read, relative, written, bypassed)


def here(path: Path) -> Path:
    """Where this process finds a path of the driver's: in a copy, or in its place."""
    inside = _mirror and path.is_relative_to(_mirror[0])
    return _mirror[1] / path.relative_to(_mirror[0]) if _mirror and inside else path


def _original(path: Path) -> Path:
    inside = _mirror and path.is_relative_to(_mirror[1])
    return _mirror[0] / path.relative_to(_mirror[1]) if _mirror and inside else path


class _Sent(NamedTuple):
    folder: Path
    root: Path
    fingerprints: dict[str, list[int]]


def _sent() -> _Sent | None:
    folder = next((Path(each) for each in sys.path if Path(each, MANIFEST).is_file()), None)
    if folder is None:
        return None
    manifest = json.loads((folder / MANIFEST).read_text())
    return _Sent(folder.resolve(), Path(manifest["root"]), manifest["files"])


@cache
def _original_and_copy() -> tuple[Path, Path] | None:
    """None where the originals are in reach: then files that were too large to send are too."""
    if (sent := _sent()) is None:
        return None
    if all(fingerprint(sent.root / name) == known for name, known in sent.fingerprints.items()):
        return None
    return sent.root, _held(sent.folder)


def _held(sent: Path) -> Path:
    """Hard links to the sent files, kept for as long as Ray keeps those.

    A node that joins on this machine unpacks the files anew, which would take the working
    directory from under the trials of the other nodes.
    """
    held = sent.with_name(sent.name + HELD)
    if held.exists():
        return held
    for old in sent.parent.glob(f"*{HELD}"):
        if not old.with_suffix("").exists():
            shutil.rmtree(old, ignore_errors=True)
    draft = sent.with_name(f"{sent.name}.{os.getpid()}")
    with contextlib.suppress(OSError):  # another worker was first, or the disk has no links
        shutil.copytree(sent / FILES, draft, copy_function=os.link)
        draft.rename(held)
    shutil.rmtree(draft, ignore_errors=True)
    return held if held.exists() else sent / FILES
