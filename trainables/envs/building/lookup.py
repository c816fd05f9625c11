"""Resolves the names in a study: Gymnasium ids, wrappers, and a user's `module:attribute`."""

import importlib
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

import ale_py
import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, find_highest_version, parse_env_id

from trainables.common.code_paths import import_paths
from trainables.common.extras import missing_extra, registrar
from trainables.common.settings import KeyPath, SettingError, suggest
from trainables.envs import bundled
from trainables.envs.config import EnvConfig

gym.register_envs(ale_py)
gym.register_envs(bundled)

USAGE_ERROR = 2  # the status with which argparse and Click exit
BUILTIN_MODULES = ("gymnasium.", "ale_py.", bundled.__name__)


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
    module = _import(module_name, path)
    if (found := _get_callable(module, attribute)) is None:
        hint = suggest(attribute, (key for key, value in vars(module).items() if callable(value)))
        raise SettingError(path, f"'{module_name}' has no class or function '{attribute}'. {hint}")
    return found


def find_env(name: str) -> EnvSpec | Callable[..., Any]:
    """A registered environment, or the class or function that makes one."""
    module_name, _, attribute = name.rpartition(":")
    if module_name:
        if (found := _get_callable(_import(module_name, ("id",)), attribute)) is not None:
            return found
    elif name not in gym.registry and (module := registrar(name)):
        _import(module, ("id",), user_code=False)
    try:
        namespace, bare, version = parse_env_id(attribute)
        if version is None and (latest := find_highest_version(namespace, bare)) is not None:
            attribute = f"{attribute}-v{latest}"
        return gym.spec(attribute)
    except gym.error.Error as error:
        where = f"module '{module_name}' has no class or function '{attribute}', and "
        raise SettingError(
            ("id",),
            f"{where if module_name else ''}Gymnasium has no such environment: {error} "
            "For your own, write module:attribute.",
        ) from None


def find_wrapper(name: str, position: int) -> Callable[..., Any]:
    """Accepts `module:attribute`, a dotted path, or the name of one of Gymnasium's wrappers."""
    path = ("wrappers", position)
    module_name, _, attribute = name.rpartition(":" if ":" in name else ".")
    user_code = module_name.partition(".")[0] != "gymnasium"
    module = _import(module_name, path, user_code) if module_name else gym.wrappers
    if (found := _get_callable(module, attribute)) is None:
        hint = suggest(attribute, (key for key in dir(module) if not key.startswith("_")))
        raise SettingError(path, f"'{module.__name__}' has no wrapper '{attribute}'. {hint}")
    return found


def find_wrappers(config: EnvConfig) -> list[Callable[..., Any]]:
    return [find_wrapper(wrapper.id, position) for position, wrapper in enumerate(config.wrappers)]


def is_builtin(config: EnvConfig) -> bool:
    """Whether the environment and its wrappers all come from Gymnasium, ALE or this package."""
    source = find_env(config.id)
    modules = [str(source.entry_point) if isinstance(source, EnvSpec) else ""]
    modules += [getattr(wrapper, "__module__", "") for wrapper in find_wrappers(config)]
    return all(module.startswith(BUILTIN_MODULES) for module in modules)


def _get_callable(module: Any, dotted: str) -> Callable[..., Any] | None:
    found: Any = reduce(lambda owner, key: getattr(owner, key, None), dotted.split("."), module)
    return found if callable(found) else None


def _import(name: str, path: KeyPath, user_code: bool = True) -> ModuleType:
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
