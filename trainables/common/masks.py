"""Action masks: reading the one in an `info`, and drawing among the actions that it allows.

In a learner's encoding, a mask has a boolean for each of `Spaces.n_actions`.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from trainables.common.data import Array, Spaces, by_dimension

KEY = "action_mask"


class MaskError(ValueError):
    pass


def mask_in(info: Any) -> Any:
    return info.get(KEY) if isinstance(info, Mapping) else None


def encode_mask(given: Any, spaces: Spaces, acting: bool = True) -> Array:
    """Unless the agent is `acting`, as at an episode's end, it may be missing or allow nothing."""
    if (layout := spaces.masks) is None:
        raise MaskError(
            "a mask needs discrete actions, and no action_table over several dimensions"
        )
    if given is None:
        if acting:
            raise MaskError(f"info[{KEY!r}] is missing, and reset and every step must give it")
        return np.ones(spaces.n_actions, bool)
    try:
        is_nested = isinstance(given, tuple | list) or getattr(given, "dtype", None) == "O"
        flat = np.concatenate([np.ravel(one) for one in given]) if is_nested else np.ravel(given)
    except (TypeError, ValueError):
        flat = np.zeros(0)
    if flat.size != layout.size or (flat.dtype != bool and np.count_nonzero(flat != (flat == 1))):
        shown = " ".join(repr(given).split())[:60]
        raise MaskError(
            f"{KEY} is {shown}, and must have a 0 or 1 for each of {layout.size} actions"
        )
    mask: Array = (flat[list(layout.columns)] if layout.columns else flat) == 1
    for own in by_dimension(mask, spaces):
        if not np.count_nonzero(own):
            if acting:
                raise MaskError(f"{KEY} allows no action, though the episode goes on")
            own[:] = True
    return mask


def draw_allowed(spaces: Spaces, mask: Array, uniforms: Array, weights: Any = 1.0) -> Array:
    """Maps numbers that are uniform in [0, 1), one for each dimension, to allowed actions.

    `weights` count only where they leave some action.
    """
    uniforms, chosen = uniforms.reshape(*mask.shape[:-1], -1), list[Array]()
    for allowed, weighted in zip(
        *(by_dimension(m, spaces) for m in (mask, mask * weights)), strict=True
    ):
        edges = np.where(weighted.any(-1, keepdims=True), weighted, allowed).cumsum(-1)
        share = np.minimum(uniforms[..., len(chosen), None], 1 - 1e-9)
        chosen.append((edges <= share * edges[..., -1:]).sum(-1))
    return np.stack(chosen, -1) if spaces.branches else np.asarray(chosen[0])


def random_allowed(spaces: Spaces, generator: np.random.Generator, mask: Array) -> Array:
    return draw_allowed(spaces, mask, generator.random((*mask.shape[:-1], *spaces.action_shape)))
