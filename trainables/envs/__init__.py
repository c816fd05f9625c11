"""Environments of every kind, behind the interface of `base.Envs`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from trainables.common import seeding
from trainables.common.data import GoalRules
from trainables.envs.backends.local import local_envs
from trainables.envs.backends.vector import VectorEnvs
from trainables.envs.base import Envs
from trainables.envs.building.one_per_machine import OnePerMachineEnvs
from trainables.envs.config import EnvConfig
from trainables.envs.goals import EnvGoalRules, check_wrappers
from trainables.envs.processes.subproc import SubprocEnvs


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
    progress_per_step = copies / steps if steps else None
    if config.copies == "one_per_machine":
        return OnePerMachineEnvs(lambda: local_envs(config, grid, threads, progress_per_step))
    if config.processes or config.exclusive:
        return SubprocEnvs(config, grid, progress_per_step)
    return local_envs(config, grid, threads, progress_per_step)


def copies_in_one(envs: Envs) -> int:
    """More than 1 for a user's own vector environment."""
    envs = _current(envs)
    return envs.size if isinstance(envs, VectorEnvs | SubprocEnvs) else 1


def normalized_shapes(envs: Envs) -> list[tuple[int, ...]]:
    """What each `NormalizeObservation` of a copy keeps statistics of."""
    return [layer.mean.shape for copy in envs.moments()[:1] for layer in copy]


def goal_rules(envs: Envs) -> GoalRules:
    """Of environments whose spaces have a `goal`."""
    return envs if isinstance(envs, SubprocEnvs) else EnvGoalRules(lambda: _current(envs).first())


def check_goal_rewards(envs: Envs) -> None:
    """Refuses wrappers whose rewards hindsight cannot work out. It spoils the environments."""
    if isinstance(envs, SubprocEnvs):
        envs.on_first(check_wrappers)
    else:
        check_wrappers(_current(envs))


def _current(envs: Envs) -> Any:
    return envs.current() if isinstance(envs, OnePerMachineEnvs) else envs
