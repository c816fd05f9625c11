"""What all learners share: state, the way to the device, and the call of the update."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from trainables import seeding
from trainables.accelerate import Accelerator, Runner
from trainables.algorithms.feed import Feed
from trainables.algorithms.optimiser import State
from trainables.algorithms.params import OffPolicyParams
from trainables.data import Array, Batch, Spaces
from trainables.device import DeviceArray

P = TypeVar("P", bound=OffPolicyParams)


@dataclass(frozen=True)
class Task:
    """All that a learner knows of the training around it."""

    spaces: Spaces
    seeds: Sequence[int]
    steps: int


class Learner(ABC, Generic[P]):
    """One model for each seed, trained as one.

    Every tensor is in `state`, numeric hyperparameters among them, and changes in place only.
    So `update` is the same function whether it runs eagerly, compiled or as a CUDA graph.
    """

    params_type: ClassVar[type[OffPolicyParams]]
    discrete: ClassVar[bool]
    networks: ClassVar[tuple[str, ...]]
    """The entries of `state` worth keeping when training is over."""
    drawn: ClassVar[tuple[str, ...]] = ()
    """The entries of `state` that hold fresh noise at each update."""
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
        self._policies: dict[tuple[int, ...], tuple[DeviceArray, Runner, DeviceArray]] = {}
        state = self.constants("learning_rate", "adam_eps", "max_grad_norm")
        state |= {name: torch.zeros(len(task.seeds)) for name in ("loss_sum", "q_sum")}
        state["errors"] = torch.zeros(len(task.seeds), params.batch_size)
        if task.spaces.pixels:
            mean = torch.zeros(len(task.seeds), 1, *task.spaces.observation_shape)
            state["pixel_mean"] = mean.movedim(2, -1)  # laid out as the images are
            state["pixel_gain"] = torch.tensor(1 / params.pixel_scale)
        state |= self.initial_state()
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
    def policy(self, inputs: Tensor) -> Tensor:
        """The network outputs that actions are made of, under the same rules as `update`."""

    @staticmethod
    def exploration_draw(generator: np.random.Generator, count: int) -> Array:
        """The numbers that exploring is made of."""
        return generator.random(count)

    def draw(self, noise: State) -> None:
        """Fill the `[seed, update, ...]` tensor of each entry of `drawn`."""

    def is_full(self, update: int) -> bool:
        """Whether the `update`-th update, counting from 1, has its delayed part."""
        return True

    def stepped(self, vector_steps: int, n_envs: int) -> None:
        """Called after each step of the environments."""

    def learn(self, batches: Batch[Any], steps: int) -> None:
        """An update for each `batch_size` samples. Every call brings as many as the first."""
        if self._feed is None:
            self._feed = Feed(batches, self.params.batch_size, self.state, self.drawn)
        feed = self._feed
        feed.load(batches)
        self.draw(feed.noise)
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

    def outputs(self, observation: Array) -> Array:
        """`policy`, for observations from an environment. Valid until the next call."""
        if observation.shape not in self._policies:
            seen = DeviceArray(observation, self.accelerator.device)
            given = DeviceArray(
                self.policy(self.inputs(self.state, seen.tensor)), seen.tensor.device
            )
            run = self.accelerator.bind(
                partial(self._act, seen.tensor, given.tensor), [given.tensor]
            )
            self._policies[observation.shape] = seen, run, given
        seen, run, given = self._policies[observation.shape]
        seen.set(observation)
        run(1)
        return given.get()

    def close(self) -> None:
        """Lets go of compiled code and its memory, and of the functions that refer back here."""
        self._updaters.clear()
        self._policies.clear()

    def _update_from(self, feed: Feed, full: bool) -> None:
        self.update(self.state, feed.take(self.state), full)

    def _act(self, observation: Tensor, outputs: Tensor) -> None:
        outputs.copy_(self.policy(self.inputs(self.state, observation)))

    def errors(self) -> Array:
        """The absolute error of each sample of the last batch."""
        return self.state["errors"].cpu().numpy()

    def calibrate(self, observations: Array | Tensor) -> None:
        """Centre images on the mean of these `[seed, sample, ...]` observations."""
        if isinstance(observations, Tensor):
            observations = observations.cpu().numpy()
        mean = torch.from_numpy(observations.mean(1, np.float64, keepdims=True))
        self.state["pixel_mean"].copy_(mean.permute(0, 1, 3, 4, 2))

    def random_actions(
        self, n_envs: int, generators: Sequence[np.random.Generator] | None = None
    ) -> Array:
        size, generators = self.task.spaces.n_actions, generators or self._explorers
        if self.discrete:
            return np.array([generator.integers(size, size=n_envs) for generator in generators])
        return np.array([g.uniform(-1, 1, (n_envs, size)) for g in generators], np.float32)

    def take_averages(self) -> dict[str, float | None]:
        """Loss and Q-value, averaged over seeds and the updates since the last call."""
        count, self._reported_updates = self.updates - self._reported_updates, self.updates
        averages = {}
        for name, key in (("loss", "loss_sum"), ("mean_max_q", "q_sum")):
            averages[name] = self.state[key].mean().item() / count if count else None
            self.state[key].zero_()
        return averages

    def is_finite(self) -> bool:
        return all(self.state[key].isfinite().all() for key in (*self.networks, "loss_sum"))

    def weights(self) -> State:
        """What it takes to act, beside the configuration."""
        kept = (*self.networks, "pixel_mean")
        return {key: value.cpu().contiguous() for key, value in self.state.items() if key in kept}

    def snapshot(self) -> dict[str, Any]:
        return {
            "state": {name: tensor.cpu().numpy() for name, tensor in self.state.items()},
            "counts": [self.updates, self._reported_updates],
            "rate": self._rate,
            "exploration": self._draws.snapshot(),
        }

    def restore(self, saved: dict[str, Any]) -> None:
        for name, tensor in self.state.items():
            tensor.copy_(torch.from_numpy(saved["state"][name]))
        (self.updates, self._reported_updates), self._rate = saved["counts"], saved["rate"]
        self._draws.restore(saved["exploration"])

    def constants(self, *names: str) -> State:
        """Hyperparameters as tensors. Those set to None are left out."""
        values = {name: getattr(self.params, name) for name in names}
        return {name: torch.tensor(float(v)) for name, v in values.items() if v is not None}

    def generators(self, purpose: str) -> list[np.random.Generator]:
        return [seeding.generator(seed, purpose) for seed in self.task.seeds]

    def inputs(self, state: State, observation: Tensor) -> Tensor:
        """Observations as networks take them: images scaled, with their channels last."""
        if not self.task.spaces.pixels:
            return observation
        image = observation.movedim(2, -1).float()
        return image.sub_(state["pixel_mean"]).mul_(state["pixel_gain"])

    @staticmethod
    def record(state: State, loss: Tensor, q: Tensor, errors: Tensor) -> None:
        state["errors"].copy_(errors.detach())
        state["loss_sum"].add_(loss.detach())
        state["q_sum"].add_(q.detach().mean(-1))
