"""The base class of every learner: its tensors, acting, optimiser steps and checkpoints."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from trainables.accel.accelerate import Accelerator
from trainables.accel.device import upload
from trainables.algorithms.bound_policy import BoundPolicy
from trainables.algorithms.noise import UpdateNoise
from trainables.algorithms.optimiser import State
from trainables.algorithms.params import LearnerParams
from trainables.algorithms.scaling import Scaling
from trainables.common import seeding
from trainables.common.data import Array, IncompatibleWeights, Spaces, Step, random_actions
from trainables.common.masks import random_allowed
from trainables.networks.architecture import Architecture

P = TypeVar("P", bound=LearnerParams)


@dataclass(frozen=True)
class Task:
    """All that a learner knows of the training around it."""

    spaces: Spaces
    seeds: Sequence[int]
    steps: int


class Learner(ABC, Generic[P]):
    """One model for each seed, trained as a single batched model.

    Every tensor is in `state` or `hparams`, and changes only in place. An update is therefore the
    same function whether it runs eagerly, compiled or as a CUDA graph.
    """

    params_type: ClassVar[type[LearnerParams]]
    discrete: ClassVar[bool | None]
    """The kind of action that it needs, or None if it takes either."""
    takes_masks: ClassVar[bool] = False
    """Any other learner is never given a `mask`."""
    networks: ClassVar[tuple[str, ...]]
    """The entries of `state` that go into the weights file."""
    seconds_saved_by_compiling: ClassVar[float]
    """The saving for one update on one core, to an order of magnitude."""
    exploration_draw = staticmethod(seeding.uniform)

    def __init__(
        self, params: P, task: Task, accelerator: Accelerator, rows: Sequence[P] = ()
    ) -> None:
        """`rows` has each seed's params, if they differ. Only their `per_row` fields may."""
        self.params, self.task, self.accelerator = params, task, accelerator
        self.rows = rows or [params] * len(task.seeds)
        self.updates = self._reported_updates = 0
        self._scheduled: dict[str, list[float]] = {}
        self._has_lr_schedule = any(row.lr_schedule != "constant" for row in self.rows)
        self._explorers = self.generators("exploration")
        self._draws = seeding.Draws(self._explorers, self.exploration_draw)
        self._policies: dict[tuple[int, bool], BoundPolicy] = {}
        self._architectures: dict[str, Architecture] = {}
        self.noise = UpdateNoise(task.seeds, accelerator.device)
        self.scaling = Scaling(self.rows, task.spaces, accelerator.device)
        self.inputs = self.scaling.inputs
        self.hparams: State = {}
        """Hyperparameters as `[seed, 1]` tensors. They come from the params, not a checkpoint."""
        self.add_hparams("learning_rate", "adam_eps", "max_grad_norm")
        state = {name: torch.zeros(len(task.seeds)) for name in ("loss_sum", "q_sum")}
        state |= self.scaling.initial_state() | self.initial_state()
        self.state: State = {key: value.to(accelerator.device) for key, value in state.items()}
        """Weights, optimiser moments and statistics. Checkpoints hold these."""
        self.hparams = {key: value.to(accelerator.device) for key, value in self.hparams.items()}

    @abstractmethod
    def initial_state(self) -> State:
        """Builds the networks, adds to `hparams`, and returns the algorithm's part of `state`."""

    @abstractmethod
    def greedy(self, observation: Array, mask: Array | None = None) -> Array:
        """The best known actions for `[seed, environment, ...]` observations."""

    def policy(self, inputs: Tensor, noise: Tensor | None = None) -> Tensor:
        """The network outputs from which actions are chosen. It must be compilable."""
        raise NotImplementedError

    def bounded(self, outputs: Tensor) -> Tensor:
        """The greedy continuous actions for these outputs of `policy`, in tensor operations."""
        return outputs[..., : self.task.spaces.n_actions].tanh()

    def values(self, observation: Array, action: Array) -> Array | None:
        """The Q-value of every discrete action, or each critic's value of a continuous one."""
        return None

    def random_actions(
        self,
        n_envs: int,
        generators: Sequence[np.random.Generator] | None = None,
        mask: Array | None = None,
    ) -> Array:
        """Actions for the warm-up, by default from the exploration generators."""
        spaces, generators = self.task.spaces, generators or self._explorers
        if mask is None:
            return np.array([random_actions(spaces, g, n_envs) for g in generators])
        return np.array(
            [random_allowed(spaces, *pair) for pair in zip(generators, mask, strict=True)]
        )

    def observe(self, observation: Array, step: Step) -> None:
        """Called with each step of the environments, and the observation before or after it."""
        self.scaling.observe(self.state, observation, step)

    def schedule_learning_rate(self, steps: int) -> None:
        if self._has_lr_schedule:
            progress = steps / self.task.steps
            self.schedule("learning_rate", [row.learning_rate_at(progress) for row in self.rows])

    def schedule(self, name: str, values: list[float]) -> None:
        """Sets a hyperparameter to each seed's value."""
        if values != self._scheduled.get(name):
            self._scheduled[name], tensor = values, self.hparams[name]
            tensor.copy_(upload(np.array(values, np.float32)[:, None], tensor.device))

    def outputs(self, observation: Array, noise: Array | None = None) -> Array:
        """Runs `policy` on raw observations. The result is valid until the next call."""
        if (key := (observation.shape[1], noise is None)) not in self._policies:
            self._policies[key] = BoundPolicy(self._act, self.accelerator, observation, noise)
        return self._policies[key](observation, noise)

    def _act(self, observation: Tensor, noise: Tensor | None) -> Tensor:
        return self.policy(self.inputs(self.state, observation), noise)

    def close(self) -> None:
        """Frees compiled code, which refers back to the learner and would keep it alive."""
        self._policies.clear()

    def metric_sums(self) -> State:
        """The running total of each metric, for each seed."""
        return {"loss": self.state["loss_sum"], "mean_max_q": self.state["q_sum"]}

    def take_averages(self) -> dict[str, float | None]:
        """Averages `metric_sums` over the seeds and the updates since the last call."""
        count, self._reported_updates = self.updates - self._reported_updates, self.updates
        averages = {}
        for name, total in self.metric_sums().items():
            averages[name] = total.mean().item() / count if count else None
            total.zero_()
        return averages

    def is_finite(self) -> bool:
        return all(self.state[key].isfinite().all() for key in (*self.networks, "loss_sum"))

    def weights(self) -> State:
        """The tensors that a trained policy needs."""
        names = (*self.networks, *Scaling.saved_with_weights)
        return {key: value.cpu().contiguous() for key, value in self.state.items() if key in names}

    def load_weights(self, weights: Mapping[str, Array]) -> None:
        for name, tensor in self.weights().items():
            if name not in weights or weights[name].shape != tensor.shape:
                raise IncompatibleWeights(
                    f"its '{name}' is not of the size that the environment now needs"
                )
            self.state[name].copy_(torch.tensor(weights[name]))

    def state_dict(self) -> dict[str, Any]:
        tensors = {name: tensor.cpu().numpy() for name, tensor in self.state.items()}
        return {"state": tensors} | self.extra_state()

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        for name, tensor in self.state.items():
            tensor.copy_(torch.as_tensor(saved["state"][name]))
        self.load_extra_state(saved)

    def extra_state(self) -> dict[str, Any]:
        """What a checkpoint needs besides `state`. Each array or list has a row for each seed."""
        return {
            "counts": (self.updates, self._reported_updates),
            "exploration": self._draws.state_dict(),
            "noise": self.noise.state_dict(),
            "scaling": self.scaling.state_dict(),
        }

    def load_extra_state(self, saved: dict[str, Any]) -> None:
        self.updates, self._reported_updates = saved["counts"]
        self._draws.load_state_dict(saved["exploration"])
        self.noise.load_state_dict(saved["noise"], self.updates)
        self.scaling.load_state_dict(saved["scaling"])

    def column(self, name: str) -> Tensor:
        """This field of each seed's params, as `[seed, 1]`."""
        return torch.tensor([[float(getattr(row, name))] for row in self.rows])

    def add_hparams(self, *names: str) -> None:
        """Copies these fields of the params into `hparams`, except those that are None."""
        given = (name for name in names if getattr(self.params, name) is not None)
        self.hparams |= {name: self.column(name) for name in given}

    def generators(self, purpose: str) -> list[np.random.Generator]:
        return [seeding.generator(seed, purpose) for seed in self.task.seeds]

    def trainable(
        self,
        name: str,
        weights: Tensor,
        network: Architecture | None,
        own_rate: str | None = None,
        weight_decay: float | None = None,
    ) -> State:
        """Registers weights for `optimizer_step`, and returns them with the optimiser's moments.

        `weights` may hold several copies of `network` side by side. `own_rate` names a field of
        the params that replaces `learning_rate` if it is set.
        """
        params = self.params
        if own_rate and getattr(params, own_rate) is not None:
            scales = [[getattr(row, own_rate) / row.learning_rate] for row in self.rows]
            self.hparams[f"{name}.lr_scale"] = torch.tensor(scales)
        if network is not None:
            if self.accelerator.compiling and network.extractors and not self._architectures:
                network.extractors[0].check_compiling(self.accelerator)
            self._architectures[name] = network
            if decay := params.weight_decay if weight_decay is None else weight_decay:
                copies = weights.shape[1] // network.size
                self.hparams[f"{name}.decay"] = decay * network.trained_mask().repeat(copies)
        moments = params.optimizer.moments(weights)
        return {name: weights} | {f"{name}.{key}": value for key, value in moments.items()}

    def optimizer_step(self, state: State, name: str, loss: Tensor, weights: Tensor) -> None:
        """Minimises `loss`, which has an entry for each seed, by `with_grad(state[name])`."""
        (gradient,) = torch.autograd.grad(loss.sum(), weights)
        self.params.optimizer.step(state, self.hparams, name, gradient)
        if (network := self._architectures.get(name)) and network.has_buffers:
            network.update_buffers(state[name].view(-1, network.size))
