"""Environments of every kind. `make_envs` builds a batch of them, and `single.make_env` one."""

from collections.abc import Sequence
from operator import methodcaller

import numpy as np

from trainables.common import seeding
from trainables.common.data import GoalRules
from trainables.envs.backends.local import local_envs
from trainables.envs.base import Envs
from trainables.envs.building.one_per_machine import OnePerMachineEnvs
from trainables.envs.config import EnvConfig
from trainables.envs.goals import EnvGoalRules
from trainables.envs.processes.subproc import SubprocEnvs


def make_envs(
    config: EnvConfig,
    seeds: Sequence[int],
    copies: int,
    purpose: str,
    threads: int = 1,
    steps: int | None = None,
) -> Envs:
    """Builds `copies` environments for each seed. Different purposes get unrelated episodes.

    Schedules run over a training's `steps`. Without `steps` they stay at their end values.
    """
    grid = np.array([[seeding.derive(seed, purpose, i) for i in range(copies)] for seed in seeds])
    progress_per_step = copies / steps if steps else None
    if config.copies == "one_per_machine":
        return OnePerMachineEnvs(lambda: local_envs(config, grid, threads, progress_per_step))
    if config.processes or config.exclusive:
        return SubprocEnvs(config, grid, progress_per_step)
    return local_envs(config, grid, threads, progress_per_step)


def goal_rules(envs: Envs) -> GoalRules:
    """The reward and termination functions of a goal environment, for hindsight replay."""
    if isinstance(envs, SubprocEnvs):
        return envs
    return EnvGoalRules(lambda: envs.call_on_first(methodcaller("first")))
