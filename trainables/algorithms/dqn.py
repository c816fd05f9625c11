"""DQN (Mnih et al. 2015). Double Q-learning, a dueling head, noisy layers and memory are options.

An action of several dimensions gets a head for each, with one target (Tavakoli et al. 2018).
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from trainables.accel.device import upload
from trainables.algorithms.epsilon import EpsilonParams, RandomActions
from trainables.algorithms.off_policy import OffPolicyLearner
from trainables.algorithms.optimiser import State, with_grad
from trainables.algorithms.params import PositiveFraction, TrainFreq
from trainables.common import seeding
from trainables.common.data import AnyBatch, Array, MaskedBatch, Spaces, Step, best_actions
from trainables.common.settings import AnyCase, Count, Positive, Switch
from trainables.networks.bodies import DEFAULT, AnyBody
from trainables.networks.network import BoundNetwork, Network
from trainables.networks.recurrent import Recurrence


class DQNParams(EpsilonParams):
    per_row = EpsilonParams.per_row | {"target_update_interval"}

    learning_rate: Positive = 1e-4
    max_grad_norm: Positive | None = 10.0
    batch_size: Count = 32
    tau: PositiveFraction = 1.0
    train_freq: TrainFreq = 4
    net_arch: list[Count] | None = None
    network: AnyBody = DEFAULT
    target_update_interval: Count = 10_000
    loss: Annotated[Literal["huber", "squared"], AnyCase] = "huber"
    double: bool = False
    dueling: bool = False
    noisy: bool = False
    noisy_std: Positive = 0.5
    recurrent: Annotated[Recurrence | None, Switch] = None
    log_q_values: bool = False

    def resolve(self, spaces: Spaces) -> Self:
        resolved = super().resolve(spaces)
        if self.net_arch is not None:
            return resolved
        return resolved.model_copy(update={"net_arch": [] if self.convolved(spaces) else [64, 64]})

    def unused_keys(self) -> Iterator[tuple[str, str]]:
        yield from super().unused_keys()
        if not self.noisy:
            yield "noisy_std", "noisy: true"
        if len(self.network.widths(self.net_arch or [])) < self.network.min_layers:
            yield "network.name", "more layers in net_arch"

    def networks(self, spaces: Spaces) -> list[Network]:
        hidden, outputs = self.net_arch or [], spaces.n_actions + self.dueling
        std, memory = self.noisy_std if self.noisy else None, self.recurrent
        return [
            Network(spaces, self, self.network, hidden, outputs, noisy_std=std, recurrence=memory)
        ]

    @property
    def sequence_length(self) -> int:
        return self.recurrent.length if self.recurrent else 0


class DQN(OffPolicyLearner[DQNParams]):
    params_type = DQNParams
    discrete = takes_masks = True
    networks = ("q",)
    seconds_saved_by_compiling = 0.7e-3

    def initial_state(self) -> State:
        spaces, params, n_seeds = self.task.spaces, self.params, len(self.task.seeds)
        (self.network,) = params.networks(spaces)
        self._random, self._branches = RandomActions(params, spaces), spaces.branches
        self._episodes = np.zeros((n_seeds, 1))
        self._counts_episodes = any(r.exploration_schedule == "multiplicative" for r in self.rows)
        rows = enumerate(self.rows)
        self._target_updates = [(seed, row.target_update_interval, row.tau) for seed, row in rows]
        self._layer_noise = seeding.Draws(self.generators("noisy layers"), seeding.standard_normal)
        weights = self.network.initial_weights(self.generators("q"))
        state = self.trainable("q", weights, self.network) | {"q_target": weights.clone()}
        if params.log_q_values:
            state["action_q_sum"] = torch.zeros(n_seeds, spaces.n_actions)
        passes = 2 + params.double
        return state | self.noise.allocate("q_noise", passes, params.batch_size, self.network.noise)

    def q_values(self, weights: Tensor, inputs: Tensor, noise: Tensor | None) -> Sequence[Tensor]:
        """Returns the Q-values of each head."""
        output = self.network.bind(weights)(inputs, noise=noise)
        if not (self.params.dueling or self._branches):
            return [output]
        sizes = self._branches or [self.task.spaces.n_actions]
        if not self.params.dueling:
            return output.split_with_sizes(sizes, -1)
        value, *heads = output.split_with_sizes([1, *sizes], -1)
        return [value + advantage - advantage.mean(-1, keepdim=True) for advantage in heads]

    def update(self, state: State, batch: AnyBatch[Tensor], full: bool) -> None:
        noise = state["q_noise"].unbind(1) if "q_noise" in state else [None] * 3
        successor = self.inputs(state, batch.successor)
        next_q = self.q_values(state["q_target"], successor, noise[1])
        if self.params.double:
            online = self.q_values(state["q"], successor, noise[2])
            chosen = [q.argmax(-1) for q in self._allowed(online, batch)]
            next_values = _gather(next_q, chosen)
        else:
            next_values = [q.amax(-1) for q in self._allowed(next_q, batch)]
        target = torch.addcmul(batch.reward, batch.discount, _mean(next_values))

        weights = with_grad(state["q"])
        heads = self.q_values(weights, self.inputs(state, batch.observation), noise[0])
        taken = _gather(heads, batch.action.unbind(-1) if self._branches else [batch.action])
        loss = (batch.weight * _mean([self._sample_loss(q, target) for q in taken])).mean(-1)
        self.optimizer_step(state, "q", loss, weights)
        errors = _mean([(q.detach() - target).abs() for q in taken])
        self.record_metrics(state, loss, _mean([q.detach().amax(-1) for q in heads]), errors)
        if self.params.log_q_values:
            state["action_q_sum"].add_(torch.cat([q.detach() for q in heads], -1).mean(1))

    def _allowed(self, heads: Sequence[Tensor], batch: AnyBatch[Tensor]) -> Sequence[Tensor]:
        """The successors' Q-values, with no forbidden action the highest."""
        if not isinstance(batch, MaskedBatch):
            return heads
        masks = batch.successor_mask.split_with_sizes([q.shape[-1] for q in heads], -1)
        return [torch.where(mask, q, -torch.inf) for q, mask in zip(heads, masks, strict=True)]

    def _sample_loss(self, q: Tensor, target: Tensor) -> Tensor:
        if self.params.loss == "squared":
            return (q - target).square()
        return F.smooth_l1_loss(q, target, reduction="none")

    def observe(self, observation: Array, step: Step) -> None:
        super().observe(observation, step)
        if self._counts_episodes:
            self._episodes += step.scored.episode_over.sum(1, keepdims=True)

    def after_step(self, vector_steps: int, n_envs: int) -> None:
        for seed, interval, tau in self._target_updates:
            if vector_steps % (interval // n_envs or 1) == 0:
                self.state["q_target"][seed].lerp_(self.state["q"][seed], tau)

    @cached_property
    def _online(self) -> BoundNetwork:
        return self.network.bind(self.state["q"])

    def policy(self, inputs: Tensor, noise: Tensor | None = None) -> Tensor:
        return self._online(inputs, noise=noise, acting=True)

    def greedy(
        self, observation: Array, mask: Array | None = None, noise: Array | None = None
    ) -> Array:
        # A dueling head's value and mean are the same for every action, so they can be skipped.
        q = self.outputs(observation, noise)
        return best_actions(q[..., 1:] if self.params.dueling else q, self.task.spaces, mask)

    def values(self, observation: Array, action: Array) -> Array:
        inputs = self.inputs(self.state, upload(observation, self.accelerator.device))
        return torch.cat(list(self.q_values(self.state["q"], inputs, None)), -1).cpu().numpy()

    def explore(self, observation: Array, steps: int, mask: Array | None = None) -> Array:
        n_envs, noise = observation.shape[1], None
        if self.params.noisy:
            width = self.network.noise
            noise = self._layer_noise.take(n_envs * width).reshape(-1, n_envs, width)
        epsilon = self._epsilon(steps / self.task.steps)
        draws = self._draws.take(n_envs * (len(self._branches) or 1))
        if draws.size == 1 and draws.item() >= epsilon:  # the usual case, and quick to tell
            return self.greedy(observation, mask, noise)
        exploring = draws < epsilon
        if not (n_exploring := np.count_nonzero(exploring)):
            return self.greedy(observation, mask, noise)
        # A draw below epsilon is uniform in [0, epsilon), so it can also pick the action.
        shape = (-1, n_envs, *self.task.spaces.action_shape)
        random = self._random((draws / np.maximum(epsilon, 1e-300)).reshape(shape), mask)
        if n_exploring == exploring.size:
            return random
        return np.where(exploring.reshape(shape), random, self.greedy(observation, mask, noise))

    def _epsilon(self, progress: float) -> Array | float:
        if len(self.rows) == 1:  # comparing with a number is quicker
            return self.params.epsilon_at(progress, self._episodes.item())
        each = zip(self.rows, self._episodes.ravel().tolist(), strict=True)
        return np.array([row.epsilon_at(progress, episodes) for row, episodes in each])[:, None]

    def random_actions(
        self,
        n_envs: int,
        generators: Sequence[np.random.Generator] | None = None,
        mask: Array | None = None,
    ) -> Array:
        spaces, generators = self.task.spaces, generators or self._explorers
        if mask is None and not (self._branches or self.params.random_action_weights):
            return np.array([g.integers(spaces.n_actions, size=n_envs) for g in generators])
        shape = (n_envs, *spaces.action_shape)
        return self._random(np.array([g.random(shape) for g in generators]), mask)

    def metric_sums(self) -> State:
        by_action = self.state["action_q_sum"].unbind(1) if self.params.log_q_values else ()
        return super().metric_sums() | {f"q_{action}": q for action, q in enumerate(by_action)}

    def extra_state(self) -> dict[str, Any]:
        extra = {"episodes": self._episodes, "layer_noise": self._layer_noise.state_dict()}
        return super().extra_state() | extra

    def load_extra_state(self, saved: dict[str, Any]) -> None:
        super().load_extra_state(saved)
        self._episodes = saved["episodes"]
        self._layer_noise.load_state_dict(saved["layer_noise"])


def _gather(heads: Sequence[Tensor], actions: Sequence[Tensor]) -> list[Tensor]:
    return [q.gather(-1, a.unsqueeze(-1)).squeeze(-1) for q, a in zip(heads, actions, strict=True)]


def _mean(values: list[Tensor]) -> Tensor:
    return values[0] if len(values) == 1 else torch.stack(values).mean(0)
