"""Checks a configuration against its environment, and tells what training it would take."""

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym

from trainables import envs
from trainables.algorithms import ALGORITHMS
from trainables.algorithms.params import LearnerParams, OffPolicyParams
from trainables.common.data import Spaces
from trainables.common.extras import missing_extra
from trainables.common.file_use import fingerprint
from trainables.common.isolation import isolated
from trainables.common.settings import SettingError
from trainables.config import Prefill, TrainingConfig
from trainables.envs.backends import atari
from trainables.envs.backends.local import ONE_AT_A_TIME
from trainables.envs.building.lookup import find_env
from trainables.envs.config import EnvConfig, TaskConfig
from trainables.evaluation.score_range import is_estimated, score_range
from trainables.own.learner import learner_type
from trainables.own.params import OwnCodeParams
from trainables.training import prefill, transfer
from trainables.training.diagnostics import memory
from trainables.training.diagnostics.copy_limits import surveyed
from trainables.training.replay_building import replay_bytes
from trainables.training.weights import read_weights

PROCESS_BYTES = 900_000_000  # Python, PyTorch, and a compilation
FLOAT_COPIES = 8  # targets, gradients, Adam's moments and temporaries


class BuildError(SettingError):
    """The environment raised, which may be a passing fault of its simulator."""


class Built(NamedTuple):
    """What building an environment has shown."""

    config: EnvConfig
    spaces: Spaces
    action_space: gym.Space[Any]
    copy_bytes: int
    normalized: list[tuple[int, ...]]


class Work(NamedTuple):
    """What a full trial's time is made of, summed over its seeds and tasks."""

    steps: int
    updates: int
    multiplications: int
    """Of the updates' batches on their way forward."""
    weights: int
    """That the updates change. With small batches, moving these through memory is most of it."""


@dataclass(frozen=True)
class Probed:
    config: TrainingConfig
    """With every default written out that depends on the environment, if there is just one."""
    spaces: Spaces
    tasks: Sequence["Probed"] = ()
    prefilled: int = 0
    built: bool = True
    """False where its environment gave no answer. Then `config` is as it was given."""
    copy_bytes: int = 0
    """Of one copy of the environment."""

    @property
    def memory_bytes(self) -> int:
        if self.tasks:
            return PROCESS_BYTES + sum(task.memory_bytes - PROCESS_BYTES for task in self.tasks)
        learners = self.config.seeds * self._learner_bytes()
        environments = memory.environments_bytes(self.config, self.copy_bytes)
        return PROCESS_BYTES + self.replay_bytes + learners + environments

    @property
    def replay_bytes(self) -> int:
        if self.tasks:
            return sum(task.replay_bytes for task in self.tasks)
        return self.config.seeds * replay_bytes(self.config, self.spaces, self.prefilled)

    @property
    def weights_bytes(self) -> int:
        each = (task.config.params.networks(task.spaces) for task in self.tasks or [self])
        return 4 * self.config.seeds * sum(network.size for own in each for network in own)

    @property
    def work(self) -> Work:
        if self.tasks:
            return Work(*map(sum, zip(*(task.work for task in self.tasks), strict=True)))
        config = self.config
        updates = config.seeds * config.total_updates
        networks = config.params.networks(self.spaces)
        each = self._batch_size * sum(network.multiplications for network in networks)
        weights = sum(network.size for network in networks)
        return Work(config.seeds * config.steps, updates, updates * each, updates * weights)

    @property
    def seconds_saved_by_compiling(self) -> float:
        saved = learner_type(self.config.algorithm).seconds_saved_by_compiling
        return saved * sum(task.config.total_updates for task in self.tasks or [self])

    @property
    def convolved(self) -> tuple[int, ...]:
        """The shape of the convolutions' input, or () if there are none."""
        params = self.config.params
        return params.convolved(self.spaces) if isinstance(params, LearnerParams) else ()

    @property
    def _batch_size(self) -> int:
        params = self.config.params
        return params.batch_size if isinstance(params, OffPolicyParams) else 0

    def _learner_bytes(self) -> int:
        """Roughly: for each network its weights, and a batch's inputs and activations."""
        params, total = self.config.params, 0
        for network in params.networks(self.spaces):
            seen = network.sequence_length * math.prod(self.spaces.observation_shape)
            total += network.size + self._batch_size * (seen + network.activations)
        return 4 * FLOAT_COPIES * total


@isolated
def probe(config: TrainingConfig) -> Probed:
    """Raises `SettingError` where the environment cannot be built or does not fit the rest."""
    return _probe_tasks(config) if config.tasks else _probe_one(config)


def _probe_tasks(config: TrainingConfig) -> Probed:
    if config.eval_env is not None:
        raise SettingError(("eval_env",), "each task of a list is evaluated on itself. Remove it.")
    probed, tasks = [], []
    for position, (task, alone) in enumerate(zip(config.tasks, config.by_task(), strict=True)):
        try:
            probed.append(_probe_one(alone))
            env = probed[-1].config.first_env
            ends = task.score_range or _measured_range(env.model_dump_json())
            squash = task.squash_score
            if squash is None and task.score_range is None and is_estimated(env, ends):
                squash = True
        except SettingError as error:
            within = ("env", position, *error.path[1:]) if error.path[0] == "env" else error.path
            raise SettingError(within, error.message) from None
        scale = {"score_range": ends, "squash_score": squash}
        tasks.append(TaskConfig.model_validate(env.model_dump() | scale))
    return Probed(config.model_copy(update={"env": tasks}), probed[0].spaces, probed)


@lru_cache(maxsize=256)
def _measured_range(config_json: str) -> tuple[float, float]:
    try:
        low, high = score_range(EnvConfig.model_validate_json(config_json))
        cause = None if math.isfinite(low) else "its return is not finite"
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
    if cause:
        raise SettingError(("env",), f"a random policy failed on it ({cause}). Give score_range.")
    return low, high


def _probe_one(config: TrainingConfig) -> Probed:
    env, spaces, _, copy_bytes, normalized = _build("env", config.first_env.model_dump_json())
    own = config.params.code if isinstance(config.params, OwnCodeParams) else None
    check_actions(config.algorithm, env, spaces, own)
    eval_env = None
    if config.eval_env is not None:
        evaluated = _build("eval_env", config.eval_env.model_dump_json())
        eval_env, eval_spaces = evaluated.config, evaluated.spaces
        if normalized and evaluated.normalized != normalized:
            message = "lacks the NormalizeObservation that env has. Give both the same wrappers."
            raise SettingError(("eval_env",), message)
        if eval_spaces != spaces:
            raise SettingError(
                ("eval_env",),
                f"has {describe(eval_spaces)}, but env has {describe(spaces)}. "
                "Give both the same wrappers, preprocessing and action_table.",
            )
    if config.test_kwargs:
        if eval_env is None:
            raise SettingError(("test_kwargs",), "changes the kwargs of eval_env. Add an eval_env.")
        tested = eval_env.model_copy(update={"kwargs": eval_env.kwargs | config.test_kwargs})
        try:
            test_spaces = _build("eval_env", tested.model_dump_json()).spaces
        except SettingError as error:
            raise SettingError(("test_kwargs",), error.message) from None
        if test_spaces != spaces:
            raise SettingError(("test_kwargs",), "must leave observations and actions as they are.")
    try:
        params = config.params.resolve(spaces)
    except SettingError as error:
        raise SettingError(("params", *error.path), error.message) from None
    if params.relabels_goals:
        _build("env", env.model_dump_json(), with_goals=True)
    resolved = config.model_copy(update={"env": env, "eval_env": eval_env, "params": params})
    if config.whole_trainer and config.scored_by_evaluation and not hasattr(own, "act"):
        raise SettingError(("objective",), f"needs {config.algorithm} to have an act method.")
    if config.start_from:
        _check_start(resolved, config.start_from, spaces)
    return Probed(resolved, spaces, prefilled=_prefilled(resolved), copy_bytes=copy_bytes)


@isolated
def builds_now(config: TrainingConfig) -> bool:
    """Of a probed configuration, and never from a cache."""
    try:
        for env in filter(None, (*config.envs, config.eval_env)):
            envs.make_envs(env, [0], 1, "probe").close()
    except Exception:
        return False
    return True


@isolated
def spaces_of(env: EnvConfig) -> Spaces:
    return _build("env", env.model_dump_json()).spaces


def resolved_env(env: EnvConfig) -> EnvConfig:
    return _build("env", env.model_dump_json()).config


def resolve_env(config: EnvConfig) -> EnvConfig:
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
        with closing(envs.make_envs(config, [0], 1, "probe")) as built:
            if config.n_envs > envs.copies_in_one(built):
                raise SettingError(("n_envs",), ONE_AT_A_TIME)
    return config


def check_actions(algorithm: str, env: EnvConfig, spaces: Spaces, own: object = None) -> None:
    if getattr(own or ALGORITHMS.get(algorithm), "discrete", spaces.discrete) != spaces.discrete:
        fitting = [name for name, kind in ALGORITHMS.items() if kind.discrete == spaces.discrete]
        raise SettingError(
            ("algorithm",),
            f"{algorithm} cannot drive '{env.id}', whose actions are "
            f"{'discrete' if spaces.discrete else 'continuous'}. Use {' or '.join(fitting)}"
            f"{'' if spaces.discrete else ', or give env an action_table'}.",
        )


def _check_start(config: TrainingConfig, file: str, spaces: Spaces) -> None:
    saved = read_weights(file, transfer.KEY)
    if isinstance(config.params, OwnCodeParams):
        transfer.own_state(saved, config.algorithm)
    else:
        names = ALGORITHMS[config.algorithm].networks
        transfer.matches(saved, dict(zip(names, config.params.networks(spaces), strict=False)))


def _prefilled(config: TrainingConfig) -> int:
    """How many transitions there will be. An expert is tried for a few."""
    if (wanted := config.prefill) is None:
        return 0
    if config.whole_trainer:
        raise SettingError(("prefill",), "a whole trainer has no replay of ours. Remove it.")
    tried = wanted.model_copy(update={"steps": 3}) if wanted.expert else wanted
    source = Path(str(wanted.dataset or wanted.expert)).absolute()
    rows = _rows(config.first_env.model_dump_json(), tried, f"{source} {fingerprint(source)}")
    return (wanted.steps or prefill.EXPERT_STEPS) if wanted.expert else rows


@lru_cache(maxsize=16)
def _rows(env_json: str, wanted: Prefill, version: str) -> int:
    env, spaces, action_space, *_ = _build("env", env_json)
    return prefill.count(prefill.transitions(wanted, env, spaces, action_space))


def describe(spaces: Spaces) -> str:
    size = "x".join(map(str, spaces.observation_shape))
    seen = f"{size} images" if spaces.pixels else f"observations of size {size}"
    if spaces.inset:
        others = spaces.observation_shape[0] - math.prod(spaces.inset)
        seen = f"{'x'.join(map(str, spaces.inset))} images with {others} features"
    if spaces.agents > 1:
        seen = f"{spaces.agents} agents who learn, each with {seen}"
    if spaces.branches:
        return f"{seen} and {'x'.join(map(str, spaces.branches))} discrete actions"
    if spaces.discrete:
        return f"{seen} and {spaces.n_actions} discrete actions"
    return f"{seen} and continuous actions of size {spaces.n_actions}"


@lru_cache(maxsize=256)
def _build(key: str, config_json: str, with_goals: bool = False) -> Built:
    config = EnvConfig.model_validate_json(config_json)
    try:
        config = resolve_env(config)
        scale, count = memory.Scale(), 1 if with_goals else memory.weighed_together(config)
        with closing(envs.make_envs(config, [0], count, "probe")) as built:
            spaces, actions, together = built.spaces, built.action_space, envs.copies_in_one(built)
            normalized = envs.normalized_shapes(built)
            scale.fill()
            if with_goals and (places := spaces.goal):
                reached = built.reset()[0, :, places.achieved :][:, : places.size]
                envs.goal_rules(built).rewards(reached, reached)
                envs.check_goal_rewards(built)
        del built
        config = config.model_copy(update={"n_envs": together}) if config.n_envs == 1 else config
        weight = memory.copy_bytes(config, scale.freed(), max(count, together))
        return Built(config, spaces, actions, weight, normalized)
    except SettingError as error:
        raise SettingError((key, *error.path), error.message) from error
    except Exception as error:
        if missing := missing_extra(error):
            raise SettingError((key, "id"), f"'{config.id}' {missing}") from error
        mend = f". Give it in kwargs, or with --set {key}.kwargs.NAME=VALUE."
        mend *= isinstance(error, TypeError) and "required" in str(error)
        raise BuildError(
            (key, "kwargs" if config.kwargs else "id"),
            f"'{config.id}' could not be built: {type(error).__name__}: {error}{mend}",
        ) from error
