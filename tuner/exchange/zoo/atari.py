"""Converts an RL Zoo entry's frame skipping and stacking for an Atari game."""

from typing import Any

import gymnasium as gym

from trainables.common.settings import KeyPath
from tuner.exchange.common.draft import Draft
from tuner.exchange.common.literals import from_python

DEFAULT_SKIP = DEFAULT_STACK = 4


def convert_frames(draft: Draft, at: KeyPath, entry: dict[str, Any]) -> None:
    wrapped = "AtariWrapper" in str(entry.get("env_wrapper"))
    if wrapped:
        _convert_skip(draft, at, entry.get("env_kwargs"))
    else:
        message = "has no AtariWrapper, so the game is preprocessed as in the original Zoo."
        draft.note(at, message, "env_wrapper")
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
