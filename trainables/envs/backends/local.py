"""Picks the backend for an environment, and builds a grid of copies in this process."""

from trainables.common.data import Array
from trainables.common.settings import SettingError
from trainables.envs.backends import atari
from trainables.envs.backends.gym_envs import GymEnvs
from trainables.envs.backends.multi_agent_envs import MultiAgentEnvs
from trainables.envs.backends.vector import VectorEnvs
from trainables.envs.base import Envs
from trainables.envs.building.factory import EnvFactory
from trainables.envs.config import EnvConfig
from trainables.envs.schedules import ScheduleClock

ONE_AT_A_TIME = "a machine can hold one open copy of this environment. Remove it."


def local_envs(
    config: EnvConfig, seeds: Array, threads: int, progress_per_step: float | None
) -> Envs:
    factory, clock = EnvFactory(config), ScheduleClock(config.schedules, progress_per_step)
    kind = factory.kind()
    if config.copies == "one_per_machine" and seeds.size > 1 and kind != "vector":
        raise SettingError(("n_envs",), ONE_AT_A_TIME)
    if atari.is_atari(factory.source):
        return atari.AtariEnvs(factory.source, config, seeds, threads)
    if kind == "single":
        return GymEnvs(factory, seeds, clock)
    return (VectorEnvs if kind == "vector" else MultiAgentEnvs)(factory, seeds, clock)
