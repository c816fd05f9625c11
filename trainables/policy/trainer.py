"""Builds a user's trainer, and keeps the files that it saves."""

import tempfile
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from trainables.common.data import Array, IncompatibleWeights
from trainables.config import TrainingConfig
from trainables.envs.single import make_env
from trainables.own.params import OwnCodeParams
from trainables.own.state import from_weights

Files = dict[str, Array]
MakeEnv = Callable[[], Any]
Progress = Callable[[], float]


@dataclass(frozen=True)
class TrainerTask:
    """The first argument of a user's trainer."""

    make_env: MakeEnv
    make_eval_env: MakeEnv
    n_envs: int
    seed: int
    steps: int
    device: str
    _progress: Progress

    @property
    def progress(self) -> float:
        return self._progress()


def build(
    config: TrainingConfig, device: str, make: MakeEnv, make_eval: MakeEnv, progress: Progress
) -> Any:
    params, n_envs = config.params, config.first_env.n_envs
    assert isinstance(params, OwnCodeParams)
    task = TrainerTask(make, make_eval, n_envs, config.seed, config.steps, device, progress)
    return params.code(task, **deepcopy(params.arguments))


def saved_files(trainer: Any) -> Files:
    with tempfile.TemporaryDirectory(prefix="tuner-") as folder:
        trainer.save(Path(folder))
        paths = sorted(path for path in Path(folder).rglob("*") if path.is_file())
        return {str(path.relative_to(folder)): np.fromfile(path, np.uint8) for path in paths}


def load_files(trainer: Any, files: Files) -> None:
    with tempfile.TemporaryDirectory(prefix="tuner-") as folder:
        for name, content in files.items():
            if not (path := Path(folder, name).resolve()).is_relative_to(Path(folder).resolve()):
                raise ValueError(f"{name} lies outside of the trainer's folder")
            path.parent.mkdir(parents=True, exist_ok=True)
            content.tofile(path)
        trainer.load(Path(folder))


def load_act(config: TrainingConfig, weights: Mapping[str, Array]) -> Callable[[Any], Any]:
    make_eval = partial(make_env, config.evaluated_env)
    trainer = build(config, "cpu", partial(make_env, config.first_env), make_eval, lambda: 0.0)
    if not hasattr(trainer, "act"):
        raise IncompatibleWeights(f"{config.algorithm} has no act method")
    load_files(trainer, from_weights(weights))
    act: Callable[[Any], Any] = trainer.act
    return act
