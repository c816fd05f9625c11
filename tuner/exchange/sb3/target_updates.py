"""SAC's `target_update_interval`, here and in Stable-Baselines3.

Ours counts all updates. Theirs starts counting again with each round of `gradient_steps`, and moves
the target at a round's first update, so with one update a round the interval has no effect.
"""

from collections.abc import Mapping
from typing import Any

COUNTED_OTHERWISE = "Stable-Baselines3 counts it afresh in each round of gradient_steps"


def our_interval(theirs: Any, params: Mapping[str, Any], n_envs: Any) -> int | None:
    """The one that moves the target as often, if there is one."""
    if theirs == 1:
        return 1
    updates = _updates_a_round(params, n_envs)
    if updates is None or type(theirs) is not int or theirs < 1:
        return None
    interval = min(theirs, updates)
    return None if updates % interval else interval


def _updates_a_round(params: Mapping[str, Any], n_envs: Any) -> int | None:
    """None where it varies."""
    match params.get("gradient_steps", 1), params.get("train_freq", 1), n_envs:
        case int(updates), _, _ if updates > 0:
            return updates
        case -1, int(every) | [int(every), "step"], int() if every * n_envs > 0:
            return int(every * n_envs)
    return None
