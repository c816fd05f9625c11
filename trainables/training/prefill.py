"""Transitions that are in the replay before training begins: a dataset's, or an expert's."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing
from copy import copy
from typing import Any

import gymnasium as gym
import numpy as np

from trainables.common.data import Array, Spaces, Step
from trainables.common.settings import SettingError
from trainables.common.weights import read_weights
from trainables.config import Prefill, TrainingConfig
from trainables.envs.backends import atari
from trainables.envs.building.lookup import find_code, find_env
from trainables.envs.building.wrapping import add_learning_wrappers
from trainables.envs.config import EnvConfig
from trainables.envs.single import make_env, spaces_of
from trainables.envs.spaces.actions import action_codec
from trainables.envs.wrappers.layers import layers_of
from trainables.envs.wrappers.rewards import FOR_LEARNING_ONLY
from trainables.evaluation.dataset import Columns, gather
from trainables.evaluation.playing import rollout
from trainables.policy import GymSpaces, Player, Policy

NEEDED = ("observations", "actions", "rewards", "next_observations", "terminations", "truncations")
EXPERT_STEPS = 10_000
UNEVALUATED = 2**32  # a seed whose starts are not those of any evaluation
DATASET, EXPERT = ("prefill", "dataset"), ("prefill", "expert")


def transitions(
    wanted: Prefill | None, env: EnvConfig, spaces: Spaces, action_space: gym.Space[Any]
) -> Columns:
    """The same for every seed, with actions as a learner has them. Empty without `prefill`."""
    if wanted is None:
        return {}
    columns = _read(wanted.dataset, wanted.steps) if wanted.dataset else _shown(env, wanted)
    encode = action_codec(action_space, env.action_table).encode
    try:
        fitted = _fitted(columns, spaces, np.array([encode(one) for one in columns["actions"]]))
    except (ValueError, TypeError) as error:
        key = DATASET if wanted.dataset else EXPERT
        raise SettingError(key, f"its transitions are not of this environment: {error}.") from None
    return fitted | {"learning_rewards": _as_learned(fitted, env, _of_the_factory(env))}


def count(columns: Columns) -> int:
    return len(columns.get("rewards", ()))


def steps(
    columns: Columns, config: TrainingConfig, spaces: Spaces
) -> Iterator[tuple[Array, Array, Step]]:
    """Each lane gets a stretch of the rows. The few that fill no step of all lanes are left out."""
    lanes = config.first_env.n_envs * spaces.agents
    length, rewards = count(columns) // lanes, columns["learning_rewards"]
    for time in range(length):
        rows = np.tile(np.arange(lanes) * length + time, (config.seeds, 1))
        seen, action, reward, successor, terminal, cut = (columns[name][rows] for name in NEEDED)
        following = columns["observations"][np.minimum(rows + 1, count(columns) - 1)]
        ended = terminal | cut | (time == length - 1)
        yield (
            seen,
            action,
            Step(following, successor, reward, rewards[rows], terminal, ended, reward),
        )


def _of_the_factory(config: EnvConfig) -> list[Any]:
    """Its own wrappers that clip or scale rewards, from the inside out."""
    with closing(make_env(config, learning=True)) as env:
        return [one for one in reversed(layers_of(env)) if isinstance(one, FOR_LEARNING_ONLY)]


def _as_learned(columns: Columns, config: EnvConfig, own: list[Any]) -> Array:
    """The rewards, clipped and scaled as those of training's own steps are."""
    if atari.is_atari(find_env(config.id)) and atari.resolve(config).clip_reward:
        return np.asarray(np.sign(columns["rewards"]))
    env: Any = _Recorded(columns)
    for layer in map(copy, own):
        layer.env, env = env, layer
    env = add_learning_wrappers(env, config)
    return np.array([env.step(None)[1] for _ in range(count(columns))], float)


class _Recorded(gym.Env[None, None]):
    def __init__(self, columns: Columns) -> None:
        self._rows = zip(*(columns[name] for name in ("rewards", *NEEDED[-2:])), strict=True)

    def step(self, action: None) -> tuple[None, float, bool, bool, dict[str, Any]]:
        reward, terminal, cut = next(self._rows)
        return None, reward, terminal, cut, {}


def _read(file: str, most: int | None) -> Columns:
    try:
        with np.load(file, allow_pickle=False) as arrays:
            if missing := [name for name in NEEDED if name not in arrays]:
                raise SettingError(DATASET, f"{file} lacks the arrays {', '.join(missing)}.")
            return {name: np.atleast_1d(arrays[name])[:most] for name in NEEDED}
    except SettingError:
        raise
    except (OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        cause = getattr(error, "strerror", None) or "it is no NumPy archive of numbers"
        raise SettingError(
            DATASET, f"{file} cannot be read: {cause}. `collect` writes one."
        ) from None


def _fitted(columns: Columns, spaces: Spaces, actions: Array) -> Columns:
    rows, fitted = count(columns), {"actions": actions}
    if not rows or any(len(columns[name]) != rows for name in NEEDED):
        raise ValueError("each array must have a row for each transition")
    for name in ("observations", "next_observations"):
        if (shape := columns[name].shape[1:]) != spaces.observation_shape:
            raise ValueError(f"observations are {shape}, and not {spaces.observation_shape}")
        fitted[name] = columns[name].astype(spaces.dtype, copy=False)
    fitted["rewards"] = columns["rewards"].astype(float).reshape(rows)
    if not all(np.isfinite(values).all() for values in fitted.values()):
        raise ValueError("some values are not finite")
    if (
        spaces.discrete
        and ((actions < 0) | (actions >= (spaces.branches or spaces.n_actions))).any()
    ):
        raise ValueError("some actions are out of its range")
    terminal, cut = (columns[name].astype(bool).reshape(rows) for name in NEEDED[-2:])
    # Rows that were shuffled or cut are no sequels, whatever their flags say.
    differs = fitted["next_observations"][:-1] != fitted["observations"][1:]
    unflagged = differs.any(tuple(range(1, differs.ndim))) & ~(cut | terminal)[:-1]
    if spaces.frame_stack > 1 and 2 * unflagged.sum() > rows:
        raise ValueError("stacked frames are kept once, so the rows must be in the order of play")
    cut[:-1] |= unflagged
    return fitted | {"terminations": terminal, "truncations": cut}


def _shown(config: EnvConfig, wanted: Prefill) -> Columns:
    with closing(make_env(config)) as env:
        expert = _expert(config, str(wanted.expert), spaces_of(env))
    with closing(make_env(config, statistics=expert.statistics)) as env:
        try:
            with closing(rollout(expert, env, wanted.epsilon, UNEVALUATED)) as played:
                return gather(expert, played, wanted.steps or EXPERT_STEPS, labelled=False)
        except Exception as error:
            message = f"it could not play: {type(error).__name__}: {error}"
            raise SettingError(EXPERT, message) from error


def _expert(env: EnvConfig, name: str, spaces: GymSpaces) -> Player:
    if not name.endswith(".safetensors"):
        config = TrainingConfig.model_validate({"algorithm": "dqn", "env": env, "steps": 1})
        return Player(config, spaces, find_code(name, EXPERT))
    saved = read_weights(name, EXPERT)
    if not saved.about:
        raise SettingError(EXPERT, f"{name} does not say what it is of. `collect` a dataset of it.")
    told = {key: saved.about[key] for key in ("algorithm", "params")}
    told |= {"env": env.model_dump() | saved.about["env"], "steps": 1}
    try:
        return Policy(TrainingConfig.model_validate(told), saved.row(0), spaces)
    except ValueError as error:
        raise SettingError(EXPERT, f"{name} cannot play this environment: {error}") from None
