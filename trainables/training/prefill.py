"""Fills the replay buffer before training, from a dataset or from an expert's episodes."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing
from copy import copy
from typing import Any

import gymnasium as gym
import numpy as np

from trainables.common.data import Array, Spaces, Step, by_dimension
from trainables.common.settings import SettingError
from trainables.common.user_code import find_code
from trainables.config import Prefill, TrainingConfig
from trainables.envs.backends import atari
from trainables.envs.building.lookup import find_env
from trainables.envs.building.wrapping import add_learning_wrappers
from trainables.envs.config import EnvConfig
from trainables.envs.single import make_env, spaces_of
from trainables.envs.spaces.actions import action_codec
from trainables.envs.wrappers.layers import layers_of
from trainables.envs.wrappers.rewards import FOR_LEARNING_ONLY
from trainables.evaluation.dataset import NEXT_MASKS, Columns, gather
from trainables.evaluation.playing import rollout
from trainables.policy import GymSpaces, Player, Policy
from trainables.training.weights import read_weights

COLUMNS = ("observations", "actions", "rewards", "next_observations", "terminations", "truncations")
EXPERT_STEPS = 10_000
EXPERT_SEED = 2**32  # no evaluation uses it, so the expert plays other episodes
DATASET, EXPERT = ("prefill", "dataset"), ("prefill", "expert")


def transitions(
    settings: Prefill | None, env: EnvConfig, spaces: Spaces, action_space: gym.Space[Any]
) -> Columns:
    """The transitions that every seed gets, with encoded actions. Empty without `prefill`."""
    if settings is None:
        return {}
    dataset = settings.dataset
    columns = _read(dataset, settings.steps) if dataset else _play_expert(env, settings)
    encode = action_codec(action_space, env.action_table).encode
    try:
        checked = _checked(columns, spaces, np.array([encode(one) for one in columns["actions"]]))
    except (ValueError, TypeError) as error:
        key = DATASET if dataset else EXPERT
        raise SettingError(key, f"its transitions are not of this environment: {error}.") from None
    return checked | {"learning_rewards": _learning_rewards(checked, env)}


def count(columns: Columns) -> int:
    return len(columns.get("rewards", ()))


def steps(
    columns: Columns, config: TrainingConfig, spaces: Spaces
) -> Iterator[tuple[Array, Array, Step, Array | None]]:
    """Gives each agent slot an equal run of rows. The few that are left over are dropped."""
    slots = config.first_env.n_envs * spaces.agents
    length, rewards = count(columns) // slots, columns["learning_rewards"]
    for time in range(length):
        rows = np.tile(np.arange(slots) * length + time, (config.seeds, 1))
        fields = (columns[name][rows] for name in COLUMNS)
        observation, action, reward, successor, terminal, truncated = fields
        following = columns["observations"][np.minimum(rows + 1, count(columns) - 1)]
        over = terminal | truncated | (time == length - 1)
        step = Step(following, successor, reward, rewards[rows], terminal, over, reward)
        yield (
            observation,
            action,
            step,
            columns[NEXT_MASKS][rows] if NEXT_MASKS in columns else None,
        )


def _learning_rewards(columns: Columns, config: EnvConfig) -> Array:
    """Clips and scales the rewards as training does, also by the environment's own wrappers."""
    with closing(make_env(config, learning=True)) as real:
        wrappers = [one for one in reversed(layers_of(real)) if isinstance(one, FOR_LEARNING_ONLY)]
    if atari.is_atari(find_env(config.id)) and atari.resolve(config).clip_reward:
        return np.asarray(np.sign(columns["rewards"]))
    env: Any = _Recorded(columns)
    for layer in map(copy, wrappers):
        layer.env, env = env, layer
    env = add_learning_wrappers(env, config)
    return np.array([env.step(None)[1] for _ in range(count(columns))], float)


class _Recorded(gym.Env[None, None]):
    def __init__(self, columns: Columns) -> None:
        self._rows = zip(*(columns[name] for name in ("rewards", *COLUMNS[-2:])), strict=True)

    def step(self, action: None) -> tuple[None, float, bool, bool, dict[str, Any]]:
        reward, terminal, truncated = next(self._rows)
        return None, reward, terminal, truncated, {}


def _read(file: str, max_rows: int | None) -> Columns:
    try:
        with np.load(file, allow_pickle=False) as arrays:
            if missing := [name for name in COLUMNS if name not in arrays]:
                raise SettingError(DATASET, f"{file} lacks the arrays {', '.join(missing)}.")
            names = (name for name in (*COLUMNS, NEXT_MASKS) if name in arrays)
            return {name: np.atleast_1d(arrays[name])[:max_rows] for name in names}
    except SettingError:
        raise
    except (OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        cause = getattr(error, "strerror", None) or "it is no NumPy archive of numbers"
        message = f"{file} cannot be read: {cause}. `collect` writes one."
        raise SettingError(DATASET, message) from None


def _checked(columns: Columns, spaces: Spaces, actions: Array) -> Columns:
    rows, checked = count(columns), {"actions": actions}
    if not rows or any(len(column) != rows for column in columns.values()):
        raise ValueError("each array must have a row for each transition")
    for name in ("observations", "next_observations"):
        if (shape := columns[name].shape[1:]) != spaces.observation_shape:
            raise ValueError(f"observations are {shape}, and not {spaces.observation_shape}")
        checked[name] = columns[name].astype(spaces.dtype, copy=False)
    checked["rewards"] = columns["rewards"].astype(float).reshape(rows)
    if not all(np.isfinite(values).all() for values in checked.values()):
        raise ValueError("some values are not finite")
    n_choices = spaces.branches or spaces.n_actions
    if spaces.discrete and ((actions < 0) | (actions >= n_choices)).any():
        raise ValueError("some actions are out of its range")
    if (masks := columns.get(NEXT_MASKS)) is not None:
        if masks.shape[1:] != (spaces.n_actions,):
            raise ValueError(
                f"{NEXT_MASKS} must have a column for each of {spaces.n_actions} actions"
            )
        checked[NEXT_MASKS] = masks = masks.astype(bool)
        for own in by_dimension(masks, spaces):
            own[~own.any(-1)] = True
    terminal, truncated = (columns[name].astype(bool).reshape(rows) for name in COLUMNS[-2:])
    # A row that does not continue the previous one starts an episode, whatever the flags say.
    differs = checked["next_observations"][:-1] != checked["observations"][1:]
    unflagged = differs.any(tuple(range(1, differs.ndim))) & ~(truncated | terminal)[:-1]
    if spaces.frame_stack > 1 and 2 * unflagged.sum() > rows:
        raise ValueError("stacked frames are kept once, so the rows must be in the order of play")
    truncated[:-1] |= unflagged
    return checked | {"terminations": terminal, "truncations": truncated}


def _play_expert(config: EnvConfig, settings: Prefill) -> Columns:
    with closing(make_env(config)) as env:
        expert = _expert(config, str(settings.expert), spaces_of(env))
    with closing(make_env(config, statistics=expert.statistics)) as env:
        try:
            with closing(rollout(expert, env, settings.epsilon, EXPERT_SEED)) as played:
                return gather(expert, played, settings.steps or EXPERT_STEPS, labelled=False)
        except Exception as error:
            message = f"it could not play: {type(error).__name__}: {error}"
            raise SettingError(EXPERT, message) from error


def _expert(env: EnvConfig, name: str, spaces: GymSpaces) -> Player:
    if not name.endswith(".safetensors"):
        config = TrainingConfig.model_validate({"algorithm": "dqn", "env": env, "steps": 1})
        return Player(config, spaces, find_code(name, EXPERT))
    saved = read_weights(name, EXPERT)
    if not saved.about:
        raise SettingError(EXPERT, f"{name} has no description. `collect` a dataset from it.")
    study = {key: saved.about[key] for key in ("algorithm", "params")}
    study |= {"env": env.model_dump() | saved.about["env"], "steps": 1}
    try:
        return Policy(TrainingConfig.model_validate(study), saved.row(0), spaces)
    except ValueError as error:
        raise SettingError(EXPERT, f"{name} cannot play this environment: {error}") from None
