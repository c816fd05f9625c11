"""Finds what a study names: a Gymnasium id, or a user's `module:attribute`."""

import importlib
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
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


@contextmanager
def empty_command_line() -> Iterator[None]:
    """For code that parses arguments, which would otherwise get ours, or those of a worker."""
    whole, sys.argv = sys.argv, sys.argv[:1]
    try:
        yield
    except SystemExit as error:
        if error.code != USAGE_ERROR:
            raise
        message = "it needs command-line arguments, and gets none here. Give them defaults"
        raise RuntimeError(message) from error
    finally:
        sys.argv = whole


def find_code(name: str, path: KeyPath) -> Callable[..., Any]:
    """The class or function that the key at `path` names as `module:attribute`."""
    module_name, _, attribute = name.rpartition(":")
    if not module_name:
        raise SettingError(path, f"must be module:attribute, not '{name}'.")
    module = _import(module_name, path)
    if (found := _attribute(module, attribute)) is None:
        own = [name for name, value in vars(module).items() if callable(value)]
        message = f"'{module_name}' has no class or function '{attribute}'."
        raise SettingError(path, f"{message} {suggest(attribute, own)}")
    return found


def find_env(name: str) -> EnvSpec | Callable[..., Any]:
    """A registered environment, or the class or function that makes one."""
    module_name, _, attribute = name.rpartition(":")
    if module_name:
        found = _attribute(_import(module_name, ("id",)), attribute)
        if found is not None:
            return found
    elif name not in gym.registry and (module := registrar(name)):
        _import(module, ("id",), own=False)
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
    """`module:attribute`, a dotted path, or the bare name of one of Gymnasium's wrappers."""
    path = ("wrappers", position)
    module_name, _, attribute = name.rpartition(":" if ":" in name else ".")
    own = module_name.partition(".")[0] != "gymnasium"
    module = _import(module_name, path, own) if module_name else gym.wrappers
    found = _attribute(module, attribute)
    if found is None:
        mend = suggest(attribute, (n for n in dir(module) if not n.startswith("_")))
        raise SettingError(path, f"'{module.__name__}' has no wrapper '{attribute}'. {mend}")
    return found


def is_builtin(config: EnvConfig) -> bool:
    source = find_env(config.id)
    modules = [str(source.entry_point) if isinstance(source, EnvSpec) else ""]
    for position, wrapper in enumerate(config.wrappers):
        modules.append(getattr(find_wrapper(wrapper.id, position), "__module__", ""))
    return all(
        module.startswith(("gymnasium.", "ale_py.", "trainables.envs.bundled"))
        for module in modules
    )


def _attribute(module: ModuleType, dotted: str) -> Callable[..., Any] | None:
    found: object = module
    for part in dotted.split("."):
        found = getattr(found, part, None)
    return found if callable(found) else None


def _import(name: str, path: KeyPath, own: bool = True) -> ModuleType:
    """What is not the user's `own` is never looked for in their folders, or in a study's."""
    folders = list(import_paths()) if own else []
    sys.path.extend(folder for folder in folders if folder not in sys.path)
    sys.path[:0] = folders
    try:
        with empty_command_line():
            return importlib.import_module(name)
    except Exception as error:
        if lacking := missing_extra(error):
            raise SettingError(path, lacking) from error
        missing = isinstance(error, ModuleNotFoundError) and error.name == name.split(".")[0]
        mend = f" Install it, or put {name.split('.')[0]}.py beside the study file." * missing
        if name.endswith(".py"):
            mend = f" Name the module, {Path(name).stem}, without folder or .py."
        message = f"cannot import '{name}' ({type(error).__name__}: {error}).{mend}"
        raise SettingError(path, message) from error
    finally:
        for folder in folders:
            sys.path.remove(folder)
