"""Applies an environment's own action mask to actions of its own space."""

from contextlib import suppress
from typing import Any

import gymnasium as gym
import numpy as np

from trainables.common.data import Spaces
from trainables.common.masks import MaskError, draw_allowed, encode_mask
from trainables.envs.spaces.actions import action_codec, mask_layout


def sample_allowed(space: gym.Space[Any], given: Any) -> Any:
    """`space.sample()`, among the actions of a mask if one is `given`."""
    drawn = None if given is None else allowed_action(space, given, space.np_random)
    return space.sample() if drawn is None else drawn


def allowed_action(
    space: gym.Space[Any], given: Any, generator: np.random.Generator | None = None
) -> Any:
    """A random action that the mask allows, or else the first. None if it is no valid mask."""
    if given is not None and (spaces := _spaces_for(space)):
        with suppress(MaskError):
            count = len(spaces.branches) or 1
            uniforms = generator.random(count) if generator else np.zeros(count)
            action = draw_allowed(spaces, encode_mask(given, spaces), uniforms)
            return action_codec(space, None).decode(action)
    return None


def forbids(space: gym.Space[Any], given: Any, action: Any) -> bool:
    if given is not None and (spaces := _spaces_for(space)):
        with suppress(MaskError):
            firsts = np.cumsum([0, *spaces.branches[:-1]])
            taken = firsts + action_codec(space, None).encode(action)
            return not encode_mask(given, spaces)[taken].all()
    return False


def _spaces_for(space: gym.Space[Any]) -> Spaces | None:
    if (layout := mask_layout(space, None, None)) is None:
        return None
    codec = action_codec(space, None)
    return Spaces((), True, codec.size, branches=codec.branches, masks=layout)
