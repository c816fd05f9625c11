"""Resolves an environment's name in another tool's file to an id that Gymnasium can build."""

import importlib
import re
from collections.abc import Iterable
from contextlib import suppress
from difflib import get_close_matches
from importlib.util import find_spec

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from trainables.common.extras import missing_extra
from trainables.common.settings import KeyPath, SettingError
from trainables.envs.backends.atari import is_atari
from trainables.envs.building.lookup import find_env
from tuner.exchange.common.draft import Draft

PACKAGES = (
    (r".*Bullet\w*Env-", "pybullet_envs_gymnasium", "pybullet_envs_gymnasium"),
    (r"Panda", "panda_gym", "panda-gym"),
    (r"(highway|parking|merge|roundabout)-", "highway_env", "highway-env"),
)
"""An id pattern, the module that registers it, and its package. No other module is imported."""
MAX_WORDS = 4


def resolve_id(name: str, draft: Draft, at: KeyPath) -> str:
    """Adds the module that registers `name`, and replaces a version that no longer exists."""
    if ":" in name:
        if name == draft.request.env:
            return name
        raise draft.error(at, f"the environment {name} is code. To run it, give --env {name}.")
    prefix, other = "", "use these settings on another with --set env.id=ID"
    for pattern, module, package in PACKAGES:
        if re.match(pattern, name):
            if find_spec(module) is None:
                raise draft.error(at, f"{name} needs pip install {package}. Or {other}.")
            importlib.import_module(module)
            prefix = f"{module}:"
    try:
        if isinstance(spec := find_env(name), EnvSpec) and not _is_retired(spec):
            return prefix + name
    except SettingError as error:
        if missing_extra(error):
            raise draft.error(at, f"{name} {error.message}") from None
    if (latest := _latest_versions().get(_normalized(name))) is None:
        close = get_close_matches(name, _latest_versions().values(), 1, 0.75)
        own = f"Name the module that holds it, as in --env my_module:{name}, or {other}."
        fix = f"Did you mean {close[0]}?" if close else own
        raise draft.error(at, f"Gymnasium has no environment {name}. {fix}")
    draft.note(at, f"Gymnasium cannot build {name}, so the study has {latest}.", "env")
    return prefix + latest


def find_in_names(texts: Iterable[str]) -> str | None:
    """Finds a registered environment in a name such as `dqn_lunar_lander.py`."""
    latest = _latest_versions()
    for text in texts:
        if exact := re.findall(r"(?:ALE/)?[A-Z][A-Za-z\d]+-v\d+", text):
            with suppress(SettingError):
                find_env(exact[0])
                return str(exact[0])
        words = re.findall(r"[a-z\d]+", text.lower())
        for count in range(MAX_WORDS, 0, -1):
            for start in range(len(words) - count + 1):
                if found := latest.get("".join(words[start : start + count])):
                    return found
    return None


def is_atari_id(name: str) -> bool:
    return is_atari(gym.registry.get(name))


def _latest_versions() -> dict[str, str]:
    specs = [spec for spec in gym.registry.values() if spec.namespace in (None, "ALE", "tuner")]
    specs.sort(key=lambda spec: spec.version or 0)
    return {_normalized(spec.id): spec.id for spec in specs}


def _normalized(name: str) -> str:
    return re.sub(r"[^a-z\d]", "", re.sub(r"^.*/|-v\d+$", "", name).lower())


def _is_retired(spec: EnvSpec) -> bool:
    """Environments on mujoco-py are still registered, but raise when they are built."""
    entry = str(spec.entry_point)
    old = spec.id != _latest_versions().get(_normalized(spec.id))
    return old and bool(re.search(r"_raise_|MujocoPy|gymnasium_robotics\.envs\.mujoco\.", entry))
