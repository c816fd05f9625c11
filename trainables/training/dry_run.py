"""Tries the user's code before training, which shows faults that building it does not."""

import time
from collections.abc import Sequence
from contextlib import closing
from functools import lru_cache

import gymnasium as gym

from trainables.common.code_paths import import_paths
from trainables.common.forked import Parent, forked
from trainables.common.isolation import isolated
from trainables.common.settings import SettingError
from trainables.config import TrainingConfig
from trainables.envs import make_envs
from trainables.envs.backends import atari
from trainables.envs.building.factory import EnvFactory
from trainables.envs.building.lookup import find_env, find_wrapper
from trainables.envs.building.wrapping import make_wrapped
from trainables.envs.config import EnvConfig
from trainables.policy import trainer
from trainables.training.diagnostics import inspection
from trainables.training.diagnostics.faults import (
    BUILDING_SECONDS,
    Examination,
    Finding,
    Requirements,
    described,
)
from trainables.training.diagnostics.random_rollout import Play
from trainables.training.own.monitor import Monitor

DRAWS_SECONDS = 3.0
ADAPTERS = (gym.ObservationWrapper, gym.ActionWrapper, gym.wrappers.FrameStackObservation)


@isolated
def find_faults(env: EnvConfig, needs: Requirements) -> list[Finding]:
    """It is played in a fork, so that nothing which its module keeps is changed for training."""
    if not atari.is_atari(find_env(env.id)):
        return list(_examined(env.model_dump_json(), needs, tuple(import_paths())))
    lacking = "never gives info['is_success'], so no trial has a score. Change the objective."
    return [Finding("warning", lacking)] * needs.success


@lru_cache(maxsize=64)
def _examined(env_json: str, needs: Requirements, _paths: tuple[str, ...]) -> list[Finding]:
    env = EnvConfig.model_validate_json(env_json)
    found = forked(lambda parent: Examination(env, needs, parent).run(), BUILDING_SECONDS)
    if not any(finding.kind == "raised" for finding in found):
        return found
    cause = _first_step(env)  # here, as a simulator on a GPU fails in any fork
    return [Finding("raised", cause)] if cause else []


@isolated
def first_step_errors(envs: Sequence[EnvConfig]) -> dict[int, str]:
    """By position, what those raise whose first step fails. As many as there is time for."""

    def start_each(parent: Parent) -> None:
        stop = time.monotonic() + DRAWS_SECONDS
        for position, env in enumerate(envs):
            if time.monotonic() < stop and (cause := _first_step(env)):
                parent.tell((position, cause))

    failing = dict(forked(start_each, DRAWS_SECONDS + BUILDING_SECONDS))
    return failing if failing and _first_step(envs[min(failing)]) else {}


def _first_step(env: EnvConfig) -> str | None:
    try:
        with closing(make_envs(env, [0], 1, "probe")) as copy:
            Play().begin(copy, steps=1)
    except Exception as error:
        return described(error)
    return None


@isolated
def shortest_time_limit(env: EnvConfig) -> int | None:
    def look(parent: Parent) -> None:
        with closing(make_wrapped(EnvFactory(env))) as built:
            limits = inspection.time_limits(built)
        for limit in limits:
            parent.tell(limit)

    shortest: int | None = min(forked(look, BUILDING_SECONDS), default=None)
    return shortest


@isolated
def changes_agent_interface(wrapper: str) -> bool:
    """Whether it changes what a policy sees or what its actions mean."""
    found = find_wrapper(wrapper, 0)
    return isinstance(found, type) and issubclass(found, ADAPTERS)


@isolated
def build_trainer(config: TrainingConfig) -> None:
    """Raises `SettingError` where a whole trainer cannot be built."""
    monitor = Monitor(config)
    try:
        trainer.build(config, monitor.make_env, "cpu")
    except Exception as error:
        message = f"building {config.algorithm} raised {described(error)}"
        raise SettingError(("algorithm",), message) from error
    for made in monitor.made:
        made.close()
