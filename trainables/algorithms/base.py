"""What all learners share: state, the way to the device, and the call of the update."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from trainables.accel.accelerate import Accelerator, Runner
from trainables.algorithms.acting import Acting
from trainables.algorithms.feed import Feed
from trainables.algorithms.noise import UpdateNoise
from trainables.algorithms.optimiser import State, optimizer_step
from trainables.algorithms.params import OffPolicyParams
from trainables.algorithms.scaling import Scaling
from trainables.common import seeding
from trainables.common.data import Array, Batch, Misfit, Spaces, Step
from trainables.networks.network import Network

P = TypeVar("P", bound=OffPolicyParams)


def standard_normal(generator: np.random.Generator, count: int) -> Array:
    return generator.standard_normal(count, np.float32)


@dataclass(frozen=True)
class Task:
    """All that a learner knows of the training around it."""

    spaces: Spaces
    seeds: Sequence[int]
    steps: int


class Learner(ABC, Generic[P]):
    """One model for each seed, trained as one.

    Every tensor is in `state`, and changes in place only.
    So `update` is the same function whether it runs eagerly, compiled or as a CUDA graph.
    """

    params_type: ClassVar[type[OffPolicyParams]]
    discrete: ClassVar[bool]
    networks: ClassVar[tuple[str, ...]]
    """The entries of `state` worth keeping when training is over."""
    seconds_saved_by_compiling: ClassVar[float]
    """For one update on one core. It need only be of the right order."""

    def __init__(self, params: P, task: Task, accelerator: Accelerator) -> None:
        self.params, self.task, self.accelerator = params, task, accelerator
        self.updates = 0
        self._reported_updates = 0
        self._rate = params.learning_rate
        self._explorers = self.generators("exploration")
        self._draws = seeding.Draws(self._explorers, self.exploration_draw)
        self._feed: Feed | None = None
        self._updaters: dict[bool, Runner] = {}
        self._policies: dict[tuple[int, bool], Acting] = {}
        self._architectures: dict[str, Network] = {}
        self.noise = UpdateNoise(task.seeds, accelerator.device)
        self.scaling = Scaling(params, task.spaces, len(task.seeds))
        self.inputs = self.scaling.inputs
        state = self.constants("learning_rate", "adam_eps", "max_grad_norm")
        state |= {name: torch.zeros(len(task.seeds)) for name in ("loss_sum", "q_sum")}
        state["errors"] = torch.zeros(len(task.seeds), params.batch_size)
        state |= self.scaling.initial_state() | self.initial_state()
        self.state: State = {key: value.to(accelerator.device) for key, value in state.items()}

    @abstractmethod
    def initial_state(self) -> State:
        """Build the networks and return the algorithm's own part of the state."""

    @abstractmethod
    def update(self, state: State, batch: Batch[Tensor], full: bool) -> None:
        """One gradient step: fixed shapes, in place, reading no value and drawing none."""

    @abstractmethod
    def greedy(self, observation: Array) -> Array:
        """The best known actions for `[seed, environment, ...]` observations."""

    @abstractmethod
    def explore(self, observation: Array, steps: int) -> Array:
        """The actions to train with, once the warm-up is over."""

    @abstractmethod
    def random_actions(
        self, n_envs: int, generators: Sequence[np.random.Generator] | None = None
    ) -> Array:
        """By default from the generators of exploration."""

    @abstractmethod
    def policy(self, inputs: Tensor, noise: Tensor | None = None) -> Tensor:
        """The network outputs that actions are made of, under the same rules as `update`."""

    @abstractmethod
    def values(self, observation: Array, action: Array) -> Array | None:
        """Q-values: of every discrete action, or each critic's of this continuous one."""

    @staticmethod
    def exploration_draw(generator: np.random.Generator, count: int) -> Array:
        """The numbers that exploring is made of."""
        return generator.random(count)

    def is_full(self, update: int) -> bool:
        """Whether the `update`-th update, counting from 1, has its delayed part."""
        return True

    def observe(self, observation: Array, step: Step) -> None:
        """Called with each step of the environments, and what was seen before it."""
        self.scaling.observe(self.state, observation, step)

    def stepped(self, vector_steps: int, n_envs: int) -> None:
        """Called after each step of the environments."""

    def learn(self, batches: Batch[Any], steps: int) -> None:
        """An update for each `batch_size` samples. Every call brings as many as the first."""
        if self._feed is None:
            self._feed = Feed(batches, self.params.batch_size, self.state, self.noise.names)
        feed = self._feed
        feed.load(batches)
        self.noise.draw(feed.noise)
        if (rate := self.params.learning_rate_at(steps / self.task.steps)) != self._rate:
            self._rate = rate
            self.state["learning_rate"].fill_(rate)
        first, self.updates = self.updates + 1, self.updates + feed.depth
        for full, alike in groupby(range(first, self.updates + 1), self.is_full):
            if full not in self._updaters:
                self._updaters[full] = self.accelerator.bind(
                    partial(self._update_from, feed, full), [*self.state.values(), feed.cursor]
                )
            self._updaters[full](len(list(alike)))

    def outputs(self, observation: Array, noise: Array | None = None) -> Array:
        """`policy`, for observations from an environment. Valid until the next call."""
        if (key := (observation.shape[1], noise is None)) not in self._policies:
            self._policies[key] = Acting(self._act, self.accelerator, observation, noise)
        return self._policies[key](observation, noise)

    def close(self) -> None:
        """Lets go of compiled code and its memory, and of the functions that refer back here."""
        self._updaters.clear()
        self._policies.clear()

    def _update_from(self, feed: Feed, full: bool) -> None:
        batch = feed.take(self.state)
        reward = self.scaling.rewards(self.state, batch.reward)
        self.update(self.state, batch._replace(reward=reward), full)

    def _act(self, observation: Tensor, noise: Tensor | None) -> Tensor:
        return self.policy(self.inputs(self.state, observation), noise)

    def errors(self) -> Array:
        """The absolute error of each sample of the last batch."""
        return self.state["errors"].cpu().numpy()

    def sums(self) -> State:
        """By metric, what updates add to for each seed."""
        return {"loss": self.state["loss_sum"], "mean_max_q": self.state["q_sum"]}

    def take_averages(self) -> dict[str, float | None]:
        """`sums`, averaged over seeds and the updates since the last call."""
        count, self._reported_updates = self.updates - self._reported_updates, self.updates
        averages = {}
        for name, total in self.sums().items():
            averages[name] = total.mean().item() / count if count else None
            total.zero_()
        return averages

    def is_finite(self) -> bool:
        return all(self.state[key].isfinite().all() for key in (*self.networks, "loss_sum"))

    def weights(self) -> State:
        """What it takes to act, beside the configuration."""
        kept = (*self.networks, *Scaling.kept)
        return {key: value.cpu().contiguous() for key, value in self.state.items() if key in kept}

    def load_weights(self, weights: Mapping[str, Array]) -> None:
        for name, own in self.weights().items():
            if name not in weights or weights[name].shape != own.shape:
                raise Misfit(f"its '{name}' is not of the size that the environment now needs")
            self.state[name].copy_(torch.tensor(weights[name]))

    def state_dict(self) -> dict[str, Any]:
        return {
            "state": {name: tensor.cpu().numpy() for name, tensor in self.state.items()},
            "counts": [self.updates, self._reported_updates],
            "rate": self._rate,
            "exploration": self._draws.state_dict(),
            "noise": self.noise.state_dict(),
            "scaling": self.scaling.state_dict(),
        }

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        for name, tensor in self.state.items():
            tensor.copy_(torch.from_numpy(saved["state"][name]))
        (self.updates, self._reported_updates), self._rate = saved["counts"], saved["rate"]
        self._draws.load_state_dict(saved["exploration"])
        self.noise.load_state_dict(saved["noise"], self.updates)
        self.scaling.load_state_dict(saved["scaling"])

    def constants(self, *names: str) -> State:
        """Hyperparameters as tensors. Those set to None are left out."""
        values = {name: getattr(self.params, name) for name in names}
        return {name: torch.tensor(float(v)) for name, v in values.items() if v is not None}

    def generators(self, purpose: str) -> list[np.random.Generator]:
        return [seeding.generator(seed, purpose) for seed in self.task.seeds]

    def trained(
        self,
        name: str,
        weights: Tensor,
        network: Network | None,
        rate: float | None = None,
        decay: float | None = None,
    ) -> State:
        """The state of weights that are trained: of one or more of `network`, side by side."""
        params = self.params
        own = params.optimizer.moments(weights)
        if rate is not None:
            own["pace"] = torch.tensor(rate / params.learning_rate)
        if network is not None:
            self._architectures[name] = network
            if decay := params.weight_decay if decay is None else decay:
                own["decay"] = decay * network.trained_mask().repeat(
                    len(weights[0]) // network.size
                )
        return {name: weights} | {f"{name}.{key}": value for key, value in own.items()}

    def optimizer_step(self, state: State, name: str, loss: Tensor, weights: Tensor) -> None:
        optimizer_step(self.params.optimizer, state, name, loss, weights)
        if (network := self._architectures.get(name)) and network.settles:
            network.bind(state[name].view(-1, network.size)).settle()

    @staticmethod
    def record(state: State, loss: Tensor, q: Tensor, errors: Tensor) -> None:
        state["errors"].copy_(errors.detach())
        state["loss_sum"].add_(loss.detach())
        state["q_sum"].add_(q.detach().mean(-1))
