"""Environments of every kind, behind the interface of `base.Envs`."""

from collections.abc import Sequence

import numpy as np

from trainables import seeding
from trainables.data import GoalRules
from trainables.envs import atari
from trainables.envs.base import Envs
from trainables.envs.config import EnvConfig
from trainables.envs.generic import GymEnvs
from trainables.envs.goals import Rules
from trainables.envs.local import local_envs
from trainables.envs.lookup import find_env
from trainables.envs.spread import Spread
from trainables.envs.vector import VectorEnvs
from trainables.settings import SettingError


def resolve(config: EnvConfig) -> EnvConfig:
    """`config` with the defaults of its kind of environment written out."""
    if atari.is_atari(find_env(config.id)):
        return atari.resolve(config)
    for key in atari.OWN_OPTIONS:
        if getattr(config, key) is not None:
            raise SettingError(
                (key,), f"applies to Atari games only. Remove it, or give '{config.id}' a wrapper."
            )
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
    if config.processes:
        return Spread(config, grid, pace)
    return local_envs(config, grid, threads, pace)


def copies_in_one(envs: Envs) -> int:
    """More than 1 for a user's own vector environment."""
    return envs.size if isinstance(envs, VectorEnvs) else 1


def goal_rules(envs: Envs) -> GoalRules:
    """Of environments whose spaces have a `goal`."""
    assert isinstance(envs, GymEnvs | VectorEnvs | Spread)
    return Rules(envs.first)
