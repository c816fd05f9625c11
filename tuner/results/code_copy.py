"""A copy of the user's modules in the study folder, for when it has moved away from them."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path


def copy_code(sources: Mapping[Path, Path], to: Path) -> None:
    for source, below in sources.items():
        (to / below).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, to / below)


def is_needed(copy: Path, folders: Sequence[Path]) -> bool:
    """The user's own files come first, since they may have been mended."""
    names = [entry.name for entry in copy.glob("*") if entry.name != "__pycache__"]
    return not all(any((folder / name).exists() for folder in folders) for name in names)
