"""Environments of every kind, behind the interface of `base.Envs`."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any

import numpy as np

from trainables.common import seeding
from trainables.common.data import GoalRules
from trainables.common.settings import SettingError
from trainables.envs import atari
from trainables.envs.base import Envs
from trainables.envs.config import EnvConfig
from trainables.envs.goals import Rules, check_wrappers
from trainables.envs.licence import SharedEnvs
from trainables.envs.local import ONE_AT_A_TIME, local_envs
from trainables.envs.lookup import find_env
from trainables.envs.subproc import SubprocEnvs
from trainables.envs.survey import surveyed
from trainables.envs.vector import VectorEnvs


def resolve(config: EnvConfig) -> EnvConfig:
    """`config` with the defaults of its kind of environment, and what trying it shows."""
    if atari.is_atari(find_env(config.id)):
        return atari.resolve(config)
    for key in atari.OWN_OPTIONS:
        if getattr(config, key) is not None:
            raise SettingError(
                (key,), f"applies to Atari games only. Remove it, or give '{config.id}' a wrapper."
            )
    config = surveyed(config)
    if config.copies == "one_per_machine" and config.n_envs > 1:
        with closing(make_envs(config, [0], 1, "probe")) as built:
            if config.n_envs > copies_in_one(built):
                raise SettingError(("n_envs",), ONE_AT_A_TIME)
    return config


def make_envs(
    config: EnvConfig,
    seeds: Sequence[int],
    copies: int,
    purpose: str,
    threads: int = 1,
    steps: int | None = None,
) -> Envs:
    """`copies` environments for each seed. Different purposes get unrelated episodes.

    Schedules run over a training's `steps`, and without those stand at their ends.
    """
    grid = np.array([[seeding.derive(seed, purpose, i) for i in range(copies)] for seed in seeds])
    pace = copies / steps if steps else None
    if config.copies == "one_per_machine":
        return SharedEnvs(lambda: local_envs(config, grid, threads, pace))
    if config.processes or config.exclusive:
        return SubprocEnvs(config, grid, pace)
    return local_envs(config, grid, threads, pace)


def copies_in_one(envs: Envs) -> int:
    """More than 1 for a user's own vector environment."""
    envs = _current(envs)
    return envs.size if isinstance(envs, VectorEnvs | SubprocEnvs) else 1


def normalized_shapes(envs: Envs) -> list[tuple[int, ...]]:
    """What each `NormalizeObservation` of a copy keeps statistics of."""
    return [layer.mean.shape for copy in envs.moments()[:1] for layer in copy]


def goal_rules(envs: Envs) -> GoalRules:
    """Of environments whose spaces have a `goal`."""
    return envs if isinstance(envs, SubprocEnvs) else Rules(lambda: _current(envs).first())


def check_goal_rewards(envs: Envs) -> None:
    """Refuses wrappers whose rewards hindsight cannot work out. It spoils the environments."""
    if isinstance(envs, SubprocEnvs):
        envs.on_first(check_wrappers)
    else:
        check_wrappers(_current(envs))


def _current(envs: Envs) -> Any:
    return envs.current() if isinstance(envs, SharedEnvs) else envs
