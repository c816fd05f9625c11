"""The folders in which a study's own modules are looked for."""

import importlib
from collections.abc import Iterable
from pathlib import Path

_user_folders: list[str] = []


def set_import_paths(folders: Iterable[Path | str]) -> None:
    """Sets the folders that are searched first for the modules that a study names.

    For other imports they come last, and only once the study has named a module. So a study that
    names none runs no code from its own folder.
    """
    _user_folders[:] = map(str, folders)
    importlib.invalidate_caches()


def import_paths() -> list[str]:
    return list(_user_folders)
