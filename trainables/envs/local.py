"""Builds a grid of any kind of environment in this process."""

from trainables.common.data import Array
from trainables.common.settings import SettingError
from trainables.envs import atari
from trainables.envs.base import Envs
from trainables.envs.config import EnvConfig
from trainables.envs.generic import GymEnvs
from trainables.envs.making import Maker
from trainables.envs.teams import TeamEnvs
from trainables.envs.vector import VectorEnvs

ONE_AT_A_TIME = "a machine can hold one open copy of this environment. Remove it."


def local_envs(config: EnvConfig, seeds: Array, threads: int, pace: float | None) -> Envs:
    """Each step moves the schedules on by `pace`. Without one, they stand at their ends."""
    make = Maker(config)
    kind = make.kind()
    if config.copies == "one_per_machine" and seeds.size > 1 and kind != "vector":
        raise SettingError(("n_envs",), ONE_AT_A_TIME)
    if atari.is_atari(make.source):
        return atari.AtariEnvs(make.source, config, seeds, threads)
    if kind == "single":
        return GymEnvs(make, seeds, pace)
    return TeamEnvs(make, seeds, pace) if kind == "team" else VectorEnvs(make, seeds, pace)
