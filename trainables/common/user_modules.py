"""Locates the user's modules that a study has imported so far."""

import sys
from collections.abc import Iterable
from pathlib import Path

from trainables.common.isolation import isolated


@isolated
def module_folders(modules: Iterable[str]) -> set[Path]:
    """The folders in which these top-level modules were found."""
    homes = set()
    for module in filter(None, map(sys.modules.get, modules)):
        places = getattr(module, "__path__", None) or [getattr(module, "__file__", "")]
        homes |= {Path(place).parent.resolve() for place in places}
    return homes
