"""Imports the classes and functions that a study names as `module:attribute`."""

import importlib
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from trainables.common.code_paths import import_paths
from trainables.common.extras import missing_extra
from trainables.common.settings import KeyPath, SettingError, suggest

USAGE_ERROR = 2  # the status with which argparse and Click exit


@contextmanager
def empty_command_line() -> Iterator[None]:
    """Hides our arguments from user code that parses `sys.argv`."""
    argv, sys.argv = sys.argv, sys.argv[:1]
    try:
        yield
    except SystemExit as error:
        if error.code != USAGE_ERROR:
            raise
        message = "it needs command-line arguments, and gets none here. Give them defaults"
        raise RuntimeError(message) from error
    finally:
        sys.argv = argv


def find_code(name: str, path: KeyPath) -> Callable[..., Any]:
    """The class or function that the key at `path` names as `module:attribute`."""
    module_name, _, attribute = name.rpartition(":")
    if not module_name:
        raise SettingError(path, f"must be module:attribute, not '{name}'.")
    module = import_module(module_name, path)
    if (found := get_callable(module, attribute)) is None:
        hint = suggest(attribute, (key for key, value in vars(module).items() if callable(value)))
        raise SettingError(path, f"'{module_name}' has no class or function '{attribute}'. {hint}")
    return found


def get_callable(module: Any, dotted: str) -> Callable[..., Any] | None:
    found: Any = reduce(lambda owner, key: getattr(owner, key, None), dotted.split("."), module)
    return found if callable(found) else None


def import_module(name: str, path: KeyPath, user_code: bool = True) -> ModuleType:
    """Searches the study's folders only for `user_code`, so that no file can shadow a library."""
    folders = list(import_paths()) if user_code else []
    sys.path.extend(folder for folder in folders if folder not in sys.path)
    sys.path[:0] = folders
    try:
        with empty_command_line():
            # Not `pkgutil.resolve_name`, which refuses the modules of my-env.py and 2048.py.
            return importlib.import_module(name)
    except Exception as error:
        if message := missing_extra(error):
            raise SettingError(path, message) from error
        message = f"cannot import '{name}' ({type(error).__name__}: {error})."
        if name.endswith(".py"):
            message += f" Name the module, {Path(name).stem}, without folder or .py."
        elif isinstance(error, ModuleNotFoundError) and error.name == name.split(".")[0]:
            message += f" Install it, or put {error.name}.py beside the study file."
        raise SettingError(path, message) from error
    finally:
        for folder in folders:
            sys.path.remove(folder)
