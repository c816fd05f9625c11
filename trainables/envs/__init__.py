"""Environments of every kind. `make_envs` builds a batch of them, and `single.make_env` one."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from trainables.common import seeding
from trainables.common.data import GoalRules
from trainables.envs.backends.local import local_envs
from trainables.envs.base import Envs
from trainables.envs.building.one_per_machine import OnePerMachineEnvs
from trainables.envs.config import EnvConfig
from trainables.envs.goals import EnvGoalRules, check_reward_wrappers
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
    return envs if isinstance(envs, SubprocEnvs) else EnvGoalRules(lambda: _opened(envs).first())


def check_goal_rewards(envs: Envs) -> None:
    """Refuses wrappers whose rewards hindsight cannot compute. `envs` is unusable afterwards."""
    if isinstance(envs, SubprocEnvs):
        envs.call_on_first(check_reward_wrappers)
    else:
        check_reward_wrappers(_opened(envs))


def _opened(envs: Envs) -> Any:
    return envs.opened() if isinstance(envs, OnePerMachineEnvs) else envs
