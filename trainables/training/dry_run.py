"""Runs the user's code briefly before training, to find faults that building it does not show."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import lru_cache

import gymnasium as gym

from trainables.common.code_paths import import_paths
from trainables.common.forked import forked
from trainables.common.isolation import isolated
from trainables.common.settings import SettingError, suggest
from trainables.config import TrainingConfig
from trainables.envs.backends import atari
from trainables.envs.building.factory import EnvFactory
from trainables.envs.building.lookup import find_env, find_wrapper
from trainables.envs.building.wrapping import make_wrapped
from trainables.envs.config import EnvConfig
from trainables.envs.wrappers.layers import time_limits
from trainables.training.diagnostics.faults import FaultFinder, Finding, Requirements
from trainables.training.diagnostics.inspection import describe_error
from trainables.training.diagnostics.random_rollout import BUILD_SECONDS, Rollout, open_copy
from trainables.training.own.monitor import Monitor

DRAWS_SECONDS = 3.0
ADAPTERS = (gym.ObservationWrapper, gym.ActionWrapper, gym.wrappers.FrameStackObservation)


@isolated
def find_faults(env: EnvConfig, needs: Requirements) -> list[Finding]:
    """Runs `env` in a fork, so that the state of its module is unchanged for training."""
    if not atari.is_atari(find_env(env.id)):
        return list(_find_faults(env.model_dump_json(), needs, tuple(import_paths())))
    message = "never gives info['is_success'], so no trial has a score. Change the objective."
    return [Finding("warning", message)] * needs.success + [
        Finding("metric", f"gives no info[{key!r}]. {suggest(key, atari.INFO_KEYS)}")
        for key in needs.info_keys
        if key not in atari.INFO_KEYS
    ]


@lru_cache(maxsize=64)
def _find_faults(env_json: str, needs: Requirements, _paths: tuple[str, ...]) -> list[Finding]:
    env = EnvConfig.model_validate_json(env_json)
    found = forked(FaultFinder(env, needs).run(), BUILD_SECONDS)
    if not any(finding.kind == "raised" for finding in found):
        return found
    cause = _first_step_error(env)  # confirmed here, as a simulator on a GPU fails in any fork
    return [Finding("raised", cause)] if cause else []


@isolated
def first_step_errors(envs: Sequence[EnvConfig]) -> dict[int, str]:
    """The errors of first steps by position, for as many of `envs` as there is time to try."""
    deadline = time.monotonic() + DRAWS_SECONDS
    errors = (_first_step_error(env) for env in envs if time.monotonic() < deadline)
    causes = forked(errors, DRAWS_SECONDS + BUILD_SECONDS)
    failing = {position: cause for position, cause in enumerate(causes) if cause}
    return failing if failing and _first_step_error(envs[min(failing)]) else {}


def _first_step_error(env: EnvConfig) -> str | None:
    try:
        with open_copy(env) as envs:
            Rollout().start(envs, steps=1)
    except Exception as error:
        return describe_error(error)
    return None


@isolated
def shortest_time_limit(env: EnvConfig) -> int | None:
    def find() -> Iterator[int | None]:
        with closing(make_wrapped(EnvFactory(env))) as built:
            shortest = min(time_limits(built), default=None)
        yield shortest

    return next(iter(forked(find(), BUILD_SECONDS)), None)


@isolated
def changes_agent_interface(wrapper: str) -> bool:
    """Whether a wrapper changes what a policy sees, or what its actions mean."""
    found = find_wrapper(wrapper, 0)
    return isinstance(found, type) and issubclass(found, ADAPTERS)


@isolated
def build_trainer(config: TrainingConfig) -> None:
    """Raises `SettingError` if a user's trainer cannot be built."""
    monitor = Monitor(config)
    try:
        monitor.build_trainer("cpu")
    except Exception as error:
        message = f"building {config.algorithm} raised {describe_error(error)}"
        raise SettingError(("algorithm",), message) from error
    for env in monitor.made:
        env.close()
