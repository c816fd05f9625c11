"""An RL Zoo entry's `env_wrapper`. Wrappers are told by their names, and none is imported."""

import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import gymnasium as gym

from trainables.common.settings import KeyPath, SettingError, listed
from tuner.exchange.common.draft import Draft
from tuner.exchange.common.environments import is_a_game
from tuner.exchange.common.literals import holds_code, is_number
from tuner.exchange.sb3 import names
from tuner.space.space import escape


def carry_wrappers(draft: Draft, at: KeyPath, value: Any) -> None:
    kept, given, lost_before = [], listed(value), len(draft.lost)
    for position, one in enumerate(given):
        name, options = next(iter(one.items())) if isinstance(one, dict) and one else (one, None)
        here, options = (*at, position), options or {}
        several = isinstance(one, dict) and len(one) > 1
        if several or not (isinstance(name, str) and isinstance(options, dict)):
            mend = "must be a dotted name, alone or over its options. Check the indentation."
            draft.problems.append(SettingError(here, mend))
        elif holds_code(options):
            _lose(draft, here, f"the options of {name} are code, which is not run.")
        elif is_a_game(draft.study["env"]["id"]):
            _carry_for_a_game(draft, here, name, options)
        elif name == names.MONITOR:
            continue  # a study's returns are those above its wrappers
        elif name.endswith(".TimeLimit") and (limit := _earlier_limit(draft, at, options)):
            message = f"TimeLimit is left out: in Zoo too, episodes end after {limit} steps."
            draft.note(here, message, "env_wrapper")
        elif name == names.FRAME_SKIP and position == len(given) - 1:
            draft.put("env.frame_skip", options.get("skip", 4), here)
        elif found := _findable(draft, here, name, after_a_gap=len(draft.lost) > lost_before):
            kept.append({"id": found, "kwargs": escape(options)} if options else found)
    if kept:
        draft.put("env.wrappers", kept, at)


def _earlier_limit(draft: Draft, at: KeyPath, options: dict[str, Any]) -> int | None:
    """The environment's own, where it leaves a `TimeLimit` with these options nothing to do."""
    entry = draft.source.data if len(at) == 1 else draft.source.data[str(at[0])]
    spec, wanted = gym.registry.get(draft.study["env"]["id"]), options.get("max_episode_steps")
    if spec is None or "max_episode_steps" in str(entry.get("env_kwargs")):
        return None
    own = spec.max_episode_steps
    return own if own and is_number(wanted) and wanted >= own else None


def _carry_for_a_game(draft: Draft, at: KeyPath, name: str, options: dict[str, Any]) -> None:
    if name.rpartition(".")[2] != "AtariWrapper":
        _lose(draft, at, f"Atari takes no wrappers here, so {name} is left out.")
        return
    for key, value in options.items():
        if key in names.ATARI_OPTIONS:
            draft.put(f"env.{key}", value, at)
        elif key == "action_repeat_probability":
            if value:  # 0 leaves the game's own as it is
                draft.put_kwarg("repeat_action_probability", value, at)
        else:
            _lose(draft, at, f"AtariWrapper's {key} has no counterpart.")


def _findable(draft: Draft, at: KeyPath, name: str, after_a_gap: bool) -> str | None:
    package, last = name.partition(".")[0], name.rpartition(".")[2]
    if name.startswith(("gym.wrappers.", "gymnasium.wrappers.")):
        if isinstance(getattr(gym.wrappers, last, None), type):
            return last
        _lose(draft, at, f"Gymnasium no longer has {last}.")
    elif last == "AtariWrapper":
        _lose(draft, at, "AtariWrapper is for Atari games, and this is none.")
    elif name == package or not package.isidentifier() or package in sys.stdlib_module_names:
        _lose(draft, at, f"{name} is no wrapper.")
    elif after_a_gap:
        _lose(draft, at, f"{name} may need what a wrapper that is left out would give it.")
    elif find_spec(package) or Path(package).is_dir() or Path(f"{package}.py").is_file():
        draft.note(at, f"{name} was not tried, as no code is run. check runs it.", "env_wrapper")
        return name
    else:
        _lose(draft, at, f"{name} is not installed, so the environment is not the one Zoo had.")
    return None


def _lose(draft: Draft, at: KeyPath, why: str) -> None:
    draft.lose(at, why, "env_wrapper")
