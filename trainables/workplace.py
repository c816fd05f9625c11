"""Gives a worker the user's code and data: where they lie, or else the copy that was sent along."""

import contextlib
import json
import os
import shutil
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from trainables.envs.lookup import set_import_paths

MANIFEST, FILES = "tuner-workspace.json", "files"
HELD = ".held-by-tuner"


def enter(working_dir: str, import_paths: Sequence[str]) -> None:
    """Both are paths of the driver's machine."""
    with contextlib.suppress(OSError):  # a study that names no file needs no such folder
        os.chdir(_here(working_dir))
    set_import_paths(_here(path) for path in import_paths)


def fingerprint(path: Path) -> list[int] | None:
    try:
        found = path.stat()
    except OSError:
        return None
    return [found.st_size, int(found.st_mtime)]


def _here(path: str) -> Path:
    if (roots := _original_and_copy()) and Path(path).is_relative_to(roots[0]):
        return roots[1] / Path(path).relative_to(roots[0])
    return Path(path)


@cache
def _original_and_copy() -> tuple[Path, Path] | None:
    """None where the originals are in reach: then files that were too large to send are too."""
    sent = next((Path(each) for each in sys.path if Path(each, MANIFEST).is_file()), None)
    if sent is None:
        return None
    manifest = json.loads((sent / MANIFEST).read_text())
    root = Path(manifest["root"])
    if all(fingerprint(root / name) == known for name, known in manifest["files"].items()):
        return None
    return root, _held(sent.resolve())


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
