"""Adapts a user's learner to the built-in loop and replay, with one instance for each seed."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from trainables.algorithms import ALGORITHMS, LearnerType
from trainables.algorithms.off_policy import OffPolicyLearner
from trainables.algorithms.optimiser import State
from trainables.common.data import Array, Batch
from trainables.own.params import OwnParams
from trainables.own.state import OwnRandom, from_plain, from_weights, to_plain, to_weights


@dataclass
class LearnerTask:
    """The first argument of a user's learner."""

    observation_shape: tuple[int, ...]
    discrete: bool
    n_actions: int
    branches: tuple[int, ...]
    seed: int
    steps: int
    device: torch.device
    progress: float = 0.0


class OwnLearner(OffPolicyLearner[OwnParams]):
    networks, takes_lookups = (), False
    seconds_saved_by_compiling = 0.0

    def initial_state(self) -> State:
        spaces, steps, device = self.task.spaces, self.task.steps, self.accelerator.device
        about = (spaces.observation_shape, spaces.discrete, spaces.n_actions, spaces.branches)
        self._tasks = [LearnerTask(*about, seed, steps, device) for seed in self.task.seeds]
        self._randoms = [OwnRandom(seed, device) for seed in self.task.seeds]
        self._models: list[Any] = []
        for task, random in zip(self._tasks, self._randoms, strict=True):
            with random.active():
                self._models.append(self.params.code(task, **deepcopy(self.params.arguments)))
        self._has_loss = False
        return {}

    def after_step(self, vector_steps: int, n_envs: int) -> None:
        for task in self._tasks:
            task.progress = min(1.0, vector_steps * n_envs / task.steps)

    def greedy(self, observation: Array, mask: Array | None = None) -> Array:
        """Acts without the models' own generators, so that evaluating does not change training."""
        return self._actions(observation, False, enumerate(self._models))

    def explore(self, observation: Array, steps: int, mask: Array | None = None) -> Array:
        return self._actions(observation, True, self._models_with_rng())

    def learn(self, batches: Any, steps: int) -> None:
        device = self.accelerator.device
        tensors = (torch.as_tensor(one, device=device) for one in batches)
        for fields in zip(*(one.split(self.params.batch_size, 1) for one in tensors), strict=True):
            self.update(self.state, Batch(*fields), True)
            self.updates += 1

    def update(self, state: State, batch: Batch[Tensor], full: bool) -> None:
        for seed, model in self._models_with_rng():
            losses = model.update(Batch(*(field[seed] for field in batch)))
            losses = None if losses is None else torch.as_tensor(losses).detach().flatten()
            if losses is not None:
                self._has_loss = True
                state["loss_sum"][seed] += losses.abs().mean().item()
            if not self.params.replay.prioritised:
                continue
            if losses is None or len(losses) != self.params.batch_size:
                raise TypeError("for prioritised replay, update must return each sample's error")
            state["errors"][seed] = losses.abs()

    def take_averages(self) -> dict[str, float | None]:
        loss = super().take_averages()["loss"]
        return {"loss": loss if self._has_loss else None, "mean_max_q": None}

    def weights(self) -> State:
        return to_weights([to_plain(model.state_dict()) for model in self._models])

    def load_weights(self, weights: Mapping[str, Array]) -> None:
        for model in self._models:
            self._load(model, from_weights(weights))

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {
            "models": [to_plain(model.state_dict()) for model in self._models],
            "randoms": [random.state_dict() for random in self._randoms],
            "own": [self._has_loss, self._tasks[0].progress],
        }

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        super().load_state_dict(saved)
        for seed, task in enumerate(self._tasks):
            self._load(self._models[seed], saved["models"][seed])
            self._randoms[seed].load_state_dict(saved["randoms"][seed])
            self._has_loss, task.progress = saved["own"]

    def _load(self, model: Any, plain: Any) -> None:
        device = self.accelerator.device
        like = model.state_dict() if device.type == "cuda" else None  # it may come from a CPU
        model.load_state_dict(from_plain(plain, device, like))

    def _models_with_rng(self) -> Iterator[tuple[int, Any]]:
        for seed, (model, random) in enumerate(zip(self._models, self._randoms, strict=True)):
            with random.active():
                yield seed, model

    def _actions(self, inputs: Array, explore: bool, models: Iterator[tuple[int, Any]]) -> Array:
        spaces, device = self.task.spaces, self.accelerator.device
        with torch.no_grad():
            chosen = [m.act(torch.tensor(inputs[i], device=device), explore) for i, m in models]
        actions = np.array([torch.as_tensor(one).cpu().numpy() for one in chosen])
        if actions.shape[1:] != (shape := (inputs.shape[1], *spaces.action_shape)):
            raise ValueError(f"act must return actions of shape {shape}, not {actions.shape[1:]}")
        return actions.astype(np.int64) if spaces.discrete else actions.clip(-1, 1).astype("f4")


def learner_type(algorithm: str) -> LearnerType:
    return ALGORITHMS.get(algorithm, OwnLearner)
