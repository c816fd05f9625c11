"""Converts SAC's `target_update_interval` between Stable-Baselines3 and a study.

A study counts all updates. Stable-Baselines3 restarts the count in each round of `gradient_steps`,
and moves the target at a round's first update, so with one update a round it has no effect.
"""

from collections.abc import Mapping
from typing import Any

from trainables.common.settings import KeyPath
from tuner.exchange.common.draft import Draft

INTERVAL = "target_update_interval"
SET_INTERVAL = f"Say how often the target moves, with --set params.{INTERVAL}=N."
COUNT_RESTARTS = "Stable-Baselines3 restarts this count in each round of gradient_steps"


def study_interval(sb3_interval: Any, params: Mapping[str, Any], n_envs: Any) -> int | None:
    """The study's interval that moves the target equally often, if there is one."""
    if sb3_interval == 1:
        return 1
    updates = _updates_per_round(params, n_envs)
    if updates is None or type(sb3_interval) is not int or sb3_interval < 1:
        return None
    interval = min(sb3_interval, updates)
    return None if updates % interval else interval


def import_intervals(
    draft: Draft, at: KeyPath, given: list[Any], params: Mapping[str, Any], name: str | None = None
) -> list[Any]:
    """Converts each of the `given` intervals, and notes a change or a problem in `draft`."""
    intervals = [study_interval(one, params, draft.first_env.get("n_envs", 1)) for one in given]
    if None in intervals:
        draft.add_problem(at, f"{COUNT_RESTARTS}. {SET_INTERVAL}")
        return given
    if intervals != given:
        draft.note(at, f"became {', '.join(map(str, intervals))}, as {COUNT_RESTARTS}.", name)
    return intervals


def _updates_per_round(params: Mapping[str, Any], n_envs: Any) -> int | None:
    """None if the number varies."""
    match params.get("gradient_steps", 1), params.get("train_freq", 1), n_envs:
        case int(updates), _, _ if updates > 0:
            return updates
        case -1, int(every) | [int(every), "step"], int() if every * n_envs > 0:
            return int(every * n_envs)
    return None
