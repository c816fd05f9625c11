"""Converts an RL Zoo entry's `env_wrapper`. Wrappers are recognised by name, never imported."""

import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import gymnasium as gym

from trainables.common.settings import KeyPath, listed
from tuner.exchange.common.draft import Draft
from tuner.exchange.common.environments import is_atari_id
from tuner.exchange.common.literals import from_python, holds_code, is_number
from tuner.exchange.sb3 import names
from tuner.space.space import escape

KEY = "env_wrapper"
DEFAULT_SKIP = DEFAULT_STACK = 4  # for Atari


def convert_wrappers(draft: Draft, at: KeyPath, value: Any) -> None:
    kept, given, dropped_before = [], listed(value), len(draft.dropped)
    for position, one in enumerate(given):
        name, options = next(iter(one.items())) if isinstance(one, dict) and one else (one, None)
        here, options = (*at, position), options or {}
        several = isinstance(one, dict) and len(one) > 1
        if several or not (isinstance(name, str) and isinstance(options, dict)):
            fix = "must be a dotted name, alone or over its options. Check the indentation."
            draft.add_problem(here, fix)
        elif holds_code(options):
            draft.drop(here, f"the options of {name} are code, which is not run.", KEY)
        elif is_atari_id(draft.study["env"]["id"]):
            _convert_atari_wrapper(draft, here, name, options)
        elif name == names.MONITOR:
            continue  # a study already measures returns outside its wrappers
        elif name.endswith(".TimeLimit") and (limit := _shorter_limit(draft, at, options)):
            message = f"TimeLimit is left out: in Zoo too, episodes end after {limit} steps."
            draft.note(here, message, KEY)
        elif name == names.FRAME_SKIP and position == len(given) - 1:
            draft.put("env.frame_skip", options.get("skip", 4), here)
        elif found := _resolve_wrapper(draft, here, name, len(draft.dropped) > dropped_before):
            kept.append({"id": found, "kwargs": escape(options)} if options else found)
    if kept:
        draft.put("env.wrappers", kept, at)


def _shorter_limit(draft: Draft, at: KeyPath, options: dict[str, Any]) -> int | None:
    """The environment's own limit, if it makes a `TimeLimit` with these options redundant."""
    entry = draft.source.data if len(at) == 1 else draft.source.data[str(at[0])]
    spec, wanted = gym.registry.get(draft.study["env"]["id"]), options.get("max_episode_steps")
    if spec is None or "max_episode_steps" in str(entry.get("env_kwargs")):
        return None
    own = spec.max_episode_steps
    return own if own and is_number(wanted) and wanted >= own else None


def _convert_atari_wrapper(draft: Draft, at: KeyPath, name: str, options: dict[str, Any]) -> None:
    if name.rpartition(".")[2] != "AtariWrapper":
        draft.drop(at, f"Atari takes no wrappers here, so {name} is left out.", KEY)
        return
    for key, value in options.items():
        if key in names.ATARI_OPTIONS:
            draft.put(f"env.{key}", value, at)
        elif key == "action_repeat_probability":
            if value:  # 0 leaves the game's own as it is
                draft.put_kwarg("repeat_action_probability", value, at)
        else:
            draft.drop(at, f"AtariWrapper's {key} has no counterpart.", KEY)


def convert_frames(draft: Draft, at: KeyPath, entry: dict[str, Any]) -> None:
    """Sets how an Atari game's frames are skipped and stacked."""
    wrapped = "AtariWrapper" in str(entry.get(KEY))
    if wrapped:
        _convert_skip(draft, at, entry.get("env_kwargs"))
    else:
        message = "has no AtariWrapper, so the game is preprocessed as in the original Zoo."
        draft.note(at, message, KEY)
    if entry.get("frame_stack") is None:
        draft.put("env.frame_stack", 1 if wrapped else DEFAULT_STACK, at)
        if not wrapped:
            draft.note(at, f"is {DEFAULT_STACK}, as in the original Zoo.", "frame_stack")
    if entry.get("policy") == "MlpPolicy":
        draft.drop((*at, "policy"), "a game's screen goes through a CNN here.")


def _convert_skip(draft: Draft, at: KeyPath, kwargs: Any) -> None:
    """In Zoo the game repeats each of the wrapper's frames. Here frames are skipped once."""
    env, kwargs = draft.study["env"], from_python(kwargs)
    given = gym.spec(env["id"]).kwargs | (kwargs if isinstance(kwargs, dict) else {})
    own, wrappers = given.get("frameskip", DEFAULT_SKIP), env.get("frame_skip", DEFAULT_SKIP)
    if own == 1 or "env.frame_skip" in draft.request.keys or type(wrappers) is not int:
        return
    fix = f"--set env.frame_skip={wrappers} skips only the wrapper's."
    if type(own) is int:
        draft.put("env.frame_skip", own * wrappers, at)
        cause = f"is {own * wrappers}, as in Zoo {env['id']} skips {own} for each of the wrapper's."
        draft.note(at, f"{cause} {fix}", "frame_skip")
    else:
        cause = f"{env['id']} skips a random number of frames in Zoo, which it cannot do here."
        draft.add_problem(at, f"{cause} {fix}")


def _resolve_wrapper(draft: Draft, at: KeyPath, name: str, after_dropped: bool) -> str | None:
    package, last = name.partition(".")[0], name.rpartition(".")[2]
    if name.startswith(("gym.wrappers.", "gymnasium.wrappers.")):
        if isinstance(getattr(gym.wrappers, last, None), type):
            return last
        draft.drop(at, f"Gymnasium no longer has {last}.", KEY)
    elif last == "AtariWrapper":
        draft.drop(at, "AtariWrapper is for Atari games, and this is not one.", KEY)
    elif name == package or not package.isidentifier() or package in sys.stdlib_module_names:
        draft.drop(at, f"{name} is not a wrapper.", KEY)
    elif after_dropped:
        draft.drop(at, f"{name} may depend on an earlier wrapper that was left out.", KEY)
    elif find_spec(package) or Path(package).is_dir() or Path(f"{package}.py").is_file():
        draft.note(at, f"{name} was not tried, as no code is run. check runs it.", KEY)
        return name
    else:
        draft.drop(at, f"{name} is not installed, so the environment differs from Zoo's.", KEY)
    return None
