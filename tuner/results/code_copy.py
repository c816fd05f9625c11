"""A copy of the user's modules in the study folder, for when it has moved away from them."""

import shutil
import sys
from collections.abc import Sequence
from pathlib import Path


def loaded_sources(folders: Sequence[Path]) -> dict[Path, Path]:
    """Each imported source file that was found through `folders`, and its place below them."""
    sources = {}
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if not (isinstance(file, str) and file.endswith(".py")):
            continue
        parts = name.split(".")
        below = Path(*parts, "__init__.py") if file.endswith("__init__.py") else Path(*parts)
        below = below.with_suffix(".py")
        if parts[0] not in ("tuner", "trainables") and any(
            f / below == Path(file) for f in folders
        ):
            sources[Path(file)] = below
    return sources


def copy_code(folders: Sequence[Path], to: Path) -> None:
    for source, below in loaded_sources(folders).items():
        (to / below).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, to / below)


def is_needed(copy: Path, folders: Sequence[Path]) -> bool:
    """The user's own files come first, since they may have been mended."""
    names = [entry.name for entry in copy.glob("*") if entry.name != "__pycache__"]
    return not all(any((folder / name).exists() for folder in folders) for name in names)
