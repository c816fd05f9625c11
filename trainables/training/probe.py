"""Checks a configuration against its environment, and estimates what training it would take."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from trainables.accel.device import card_bytes
from trainables.algorithms import ALGORITHMS
from trainables.algorithms.params import LearnerParams
from trainables.algorithms.ppo_params import PPOParams
from trainables.common.data import Spaces
from trainables.common.file_use import fingerprint
from trainables.common.isolation import isolated
from trainables.common.settings import SettingError
from trainables.config import Prefill, TrainingConfig
from trainables.envs import make_envs
from trainables.envs.config import EnvConfig, TaskConfig
from trainables.evaluation.score_range import is_estimated, score_range
from trainables.own.learner import learner_type
from trainables.own.params import OwnCodeParams
from trainables.script.config import ScriptConfig
from trainables.training import prefill, transfer
from trainables.training.diagnostics import memory
from trainables.training.diagnostics.env_info import EnvInfo, env_info
from trainables.training.replay_building import replay_bytes

PROCESS_BYTES = 900_000_000  # Python, PyTorch, and a compilation
FLOAT_COPIES = 8  # targets, gradients, Adam's moments and temporaries
SAVED_PER_MULTIPLICATION = 2e-11  # seconds, by compiling. A wide DQN saved over twice as much


class Work(NamedTuple):
    """The work that determines a full trial's time, summed over its seeds and tasks."""

    steps: int
    updates: int
    multiplications: int
    """The multiplications in all updates' forward passes."""
    weights: int
    """The weights that all updates write. With small batches, these take most of the time."""


class NetworkSize(NamedTuple):
    """Measured by the probe, as a user's network may not be built in the driver."""

    size: int
    multiplications: int
    activations: int
    sequence_length: int


@dataclass(frozen=True)
class Probed:
    """A configuration that fits its environment, with the estimates that planning needs."""

    config: TrainingConfig
    """If it has a single task, the defaults that depend on the environment are filled in."""
    spaces: Spaces
    tasks: Sequence["Probed"] = ()
    prefilled: int = 0
    built: bool = True
    """False if building the environment crashed or hung. `config` is then unchanged."""
    copy_bytes: int = 0
    """The memory of one copy of the environment."""
    warning: str | None = None
    """Says which part of `start_from` is not used."""
    networks: Sequence[NetworkSize] = ()

    @property
    def memory_bytes(self) -> int:
        others = sum(task._learner_and_env_bytes() for task in self.tasks or [self])
        return PROCESS_BYTES + self.replay_bytes + others

    @property
    def gpu_bytes(self) -> int:
        """The memory that it needs on a GPU. Replay goes there only if there is room."""
        return card_bytes(sum(task._learner_bytes() for task in self.tasks or [self]))

    @property
    def replay_bytes(self) -> int:
        sizes = (replay_bytes(t.config, t.spaces, t.prefilled) for t in self.tasks or [self])
        return self.config.seeds * sum(sizes)

    @property
    def weights_bytes(self) -> int:
        by_task = (task.networks for task in self.tasks or [self])
        return 4 * self.config.seeds * sum(network.size for task in by_task for network in task)

    @cached_property
    def work(self) -> Work:
        if self.tasks:
            return Work(*map(sum, zip(*(task.work for task in self.tasks), strict=True)))
        config, networks = self.config, self.networks
        updates = config.seeds * config.total_updates
        each = self._batch_size * sum(network.multiplications for network in networks)
        weights = sum(network.size for network in networks)
        return Work(config.seeds * config.steps, updates, updates * each, updates * weights)

    @property
    def seconds_saved_by_compiling(self) -> float:
        saved = learner_type(self.config.algorithm).seconds_saved_by_compiling
        updates = sum(task.config.total_updates for task in self.tasks or [self])
        return saved and saved * updates + SAVED_PER_MULTIPLICATION * self.work.multiplications

    @property
    def convolved(self) -> tuple[int, ...]:
        """The shape of the convolutions' input, or () if there are none."""
        params = self.config.params
        return params.convolved(self.spaces) if isinstance(params, LearnerParams) else ()

    @property
    def _batch_size(self) -> int:
        params = self.config.params
        return params.batch_size if isinstance(params, LearnerParams) else 0

    def _learner_and_env_bytes(self) -> int:
        return self._learner_bytes() + memory.environments_bytes(self.config, self.copy_bytes)

    def _learner_bytes(self) -> int:
        """Roughly: each network's weights, a batch's inputs and activations, and the copies."""
        total = 0
        for network in self.networks:
            inputs = network.sequence_length * math.prod(self.spaces.observation_shape)
            total += network.size + self._batch_size * (inputs + network.activations)
        return self.config.seeds * 4 * FLOAT_COPIES * total


class ProbedScript(Probed):
    """Nothing is known of what a script trains, so each seed counts as one plain process."""

    @property
    def memory_bytes(self) -> int:
        return PROCESS_BYTES // 2 + self.config.seeds * PROCESS_BYTES

    @property
    def replay_bytes(self) -> int:
        return 0

    @property
    def seconds_saved_by_compiling(self) -> float:
        return 0.0


@isolated
def probe(config: TrainingConfig) -> Probed:
    """Raises `SettingError` if the environment cannot be built, or does not fit the rest."""
    if isinstance(config, ScriptConfig):
        return ProbedScript(config, Spaces((), discrete=False, n_actions=0))
    return _probe_tasks(config) if config.tasks else _probe_one(config)


@isolated
def builds_now(config: TrainingConfig) -> bool:
    """Whether a probed configuration's environments can be built now. It uses no cache."""
    try:
        for env in filter(None, (*config.envs, config.eval_env)):
            make_envs(env, [0], 1, "probe").close()
    except Exception:
        return False
    return True


@isolated
def spaces_of(env: EnvConfig) -> Spaces:
    return env_info(env).spaces


def _probe_tasks(config: TrainingConfig) -> Probed:
    if config.eval_env is not None:
        raise SettingError(("eval_env",), "each task of a list is evaluated on itself. Remove it.")
    probed, tasks = [], []
    for position, (task, single) in enumerate(zip(config.tasks, config.by_task(), strict=True)):
        try:
            probed.append(_probe_one(single))
            env = probed[-1].config.first_env
            ends = task.score_range or _measured_range(env.model_dump_json())
        except SettingError as error:
            path = ("env", position, *error.path[1:]) if error.path[0] == "env" else error.path
            raise SettingError(path, error.message) from None
        squash = task.squash_score
        if squash is None and task.score_range is None and is_estimated(env, ends):
            squash = True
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
    info = env_info(config.first_env)
    env, spaces = info.config, info.spaces
    code = config.params.code if isinstance(config.params, OwnCodeParams) else None
    check_actions(config.algorithm, env, spaces, code)
    _check_masks(config, spaces)
    eval_env = config.eval_env and _resolve_eval_env(config.eval_env, info)
    if config.test_kwargs:
        _check_test_kwargs(config, eval_env, spaces)
    try:
        params = config.params.resolve(spaces)
    except SettingError as error:
        raise SettingError(("params", *error.path), error.message) from None
    if params.relabels_goals:
        env_info(env, check_goals=True)
    resolved = config.model_copy(update={"env": env, "eval_env": eval_env, "params": params})
    if config.whole_trainer and config.scoring.needs_evaluation and not hasattr(code, "act"):
        key = "objective" if config.scored_by_evaluation else "constraints"
        raise SettingError((key,), f"needs {config.algorithm} to have an act method.")
    networks = [
        NetworkSize(one.size, one.multiplications, one.activations, one.sequence_length)
        for one in params.networks(spaces)
    ]
    warning, rows = transfer.check(resolved, spaces), _prefill_size(resolved)
    return Probed(
        resolved,
        spaces,
        prefilled=rows,
        copy_bytes=info.copy_bytes,
        warning=warning,
        networks=networks,
    )


def _check_masks(config: TrainingConfig, spaces: Spaces) -> None:
    wanted, evaluated = config.first_env.action_mask, config.eval_env
    if evaluated and evaluated.action_mask not in (None, wanted):
        raise SettingError(("eval_env", "action_mask"), "follows that of env. Set it there.")
    if wanted and not spaces.masks:
        cause = "needs discrete actions, and no action_table over several dimensions"
        raise SettingError(("env", "action_mask"), f"{cause}. Remove it.")
    if wanted and not learner_type(config.algorithm).takes_masks:
        cause = f"is for dqn and ppo, and {config.algorithm} is given no mask"
        raise SettingError(("env", "action_mask"), f"{cause}. Remove it.")


def _resolve_eval_env(eval_env: EnvConfig, trained: EnvInfo) -> EnvConfig:
    info = env_info(eval_env, "eval_env")
    if trained.normalized_shapes and info.normalized_shapes != trained.normalized_shapes:
        message = "lacks the NormalizeObservation that env has. Give both the same wrappers."
        raise SettingError(("eval_env",), message)
    if info.spaces != trained.spaces:
        raise SettingError(
            ("eval_env",),
            f"has {describe(info.spaces)}, but env has {describe(trained.spaces)}. "
            "Give both the same wrappers, preprocessing and action_table.",
        )
    return info.config


def _check_test_kwargs(config: TrainingConfig, eval_env: EnvConfig | None, spaces: Spaces) -> None:
    if eval_env is None:
        raise SettingError(("test_kwargs",), "changes the kwargs of eval_env. Add an eval_env.")
    test_env = eval_env.model_copy(update={"kwargs": eval_env.kwargs | (config.test_kwargs or {})})
    try:
        test_spaces = env_info(test_env, "eval_env").spaces
    except SettingError as error:
        raise SettingError(("test_kwargs",), error.message) from None
    if test_spaces != spaces:
        raise SettingError(("test_kwargs",), "must leave observations and actions as they are.")


def check_actions(algorithm: str, env: EnvConfig, spaces: Spaces, code: object = None) -> None:
    """Refuses an algorithm, or a user's class `code`, that needs the other kind of action."""
    fits = (None, spaces.discrete)
    if getattr(code or ALGORITHMS.get(algorithm), "discrete", None) not in fits:
        fitting = [name for name, kind in ALGORITHMS.items() if kind.discrete in fits]
        raise SettingError(
            ("algorithm",),
            f"{algorithm} cannot drive '{env.id}', whose actions are "
            f"{'discrete' if spaces.discrete else 'continuous'}. Use {' or '.join(fitting)}"
            f"{'' if spaces.discrete else ', or give env an action_table'}.",
        )


def _prefill_size(config: TrainingConfig) -> int:
    """The number of transitions that prefill will add. An expert is tried for a few steps."""
    if (wanted := config.prefill) is None:
        return 0
    if config.whole_trainer:
        raise SettingError(("prefill",), "a user's trainer keeps its own replay. Remove it.")
    if isinstance(config.params, PPOParams):
        raise SettingError(("prefill",), "PPO learns only from its own steps. Remove it.")
    tried = wanted.model_copy(update={"steps": 3}) if wanted.expert else wanted
    source = Path(str(wanted.dataset or wanted.expert)).absolute()
    version = f"{source} {fingerprint(source)}"
    count = _count_prefill(config.first_env.model_dump_json(), tried, version)
    return (wanted.steps or prefill.EXPERT_STEPS) if wanted.expert else count


@lru_cache(maxsize=16)
def _count_prefill(env_json: str, wanted: Prefill, _file_version: str) -> int:
    info = env_info(EnvConfig.model_validate_json(env_json))
    return prefill.count(prefill.transitions(wanted, info.config, info.spaces, info.action_space))


def describe(spaces: Spaces) -> str:
    """Such as "observations of size 4 and 2 discrete actions"."""
    size = "x".join(map(str, spaces.observation_shape))
    inputs = f"{size} images" if spaces.pixels else f"observations of size {size}"
    if spaces.inset:
        others = spaces.observation_shape[0] - math.prod(spaces.inset)
        inputs = f"{'x'.join(map(str, spaces.inset))} images with {others} features"
    if spaces.agents > 1:
        inputs = f"{spaces.agents} agents who learn, each with {inputs}"
    if spaces.discrete:
        sizes = "x".join(map(str, spaces.branches or [spaces.n_actions]))
        return f"{inputs} and {sizes} discrete actions"
    return f"{inputs} and continuous actions of size {spaces.n_actions}"
