"""Resolves the names in a study: Gymnasium ids, and a user's environments and wrappers."""

from collections.abc import Callable
from typing import Any

import ale_py
import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, find_highest_version, parse_env_id

from trainables.common.extras import registrar
from trainables.common.settings import SettingError, suggest
from trainables.common.user_code import get_callable, import_module
from trainables.envs import bundled
from trainables.envs.config import EnvConfig

gym.register_envs(ale_py)
gym.register_envs(bundled)

BUILTIN_MODULES = ("gymnasium.", "ale_py.", bundled.__name__)


def find_env(name: str) -> EnvSpec | Callable[..., Any]:
    """A registered environment, or the class or function that makes one."""
    module_name, _, attribute = name.rpartition(":")
    if module_name:
        if (found := get_callable(import_module(module_name, ("id",)), attribute)) is not None:
            return found
    elif name not in gym.registry and (module := registrar(name)):
        import_module(module, ("id",), user_code=False)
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
    module = import_module(module_name, path, user_code) if module_name else gym.wrappers
    if (found := get_callable(module, attribute)) is None:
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
