"""The modules of a user's that a study has imported so far."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from trainables.isolation import isolated


@isolated
def homes_of(modules: Iterable[str]) -> set[Path]:
    """The folders in which these top-level modules were found."""
    homes = set()
    for module in filter(None, map(sys.modules.get, modules)):
        places = getattr(module, "__path__", None) or [getattr(module, "__file__", "")]
        homes |= {Path(place).parent.resolve() for place in places}
    return homes


@isolated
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
