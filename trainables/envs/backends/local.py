"""Builds a grid of any kind of environment in this process."""

from trainables.common.data import Array
from trainables.common.settings import SettingError
from trainables.envs.backends import atari
from trainables.envs.backends.gym_envs import GymEnvs
from trainables.envs.backends.multi_agent_envs import MultiAgentEnvs
from trainables.envs.backends.vector import VectorEnvs
from trainables.envs.base import Envs
from trainables.envs.building.factory import EnvFactory
from trainables.envs.config import EnvConfig

ONE_AT_A_TIME = "a machine can hold one open copy of this environment. Remove it."


def local_envs(
    config: EnvConfig, seeds: Array, threads: int, progress_per_step: float | None
) -> Envs:
    """Without `progress_per_step`, schedules stay at their end values."""
    make = EnvFactory(config)
    kind = make.kind()
    if config.copies == "one_per_machine" and seeds.size > 1 and kind != "vector":
        raise SettingError(("n_envs",), ONE_AT_A_TIME)
    if atari.is_atari(make.source):
        return atari.AtariEnvs(make.source, config, seeds, threads)
    if kind == "single":
        return GymEnvs(make, seeds, progress_per_step)
    return (
        MultiAgentEnvs(make, seeds, progress_per_step)
        if kind == "team"
        else VectorEnvs(make, seeds, progress_per_step)
    )
