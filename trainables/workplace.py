"""Gives a worker the user's code and data: where they lie, or else the copy that was sent along."""

import contextlib
import json
import os
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from trainables.envs.lookup import set_import_paths

MANIFEST, FILES = "tuner-workspace.json", "files"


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
    return root, sent.resolve() / FILES
