"""DQN (Mnih et al. 2015), with double Q-learning and a dueling head as options."""

from functools import cached_property
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from trainables.algorithms.base import Learner
from trainables.algorithms.optimiser import State, descend, tracked, trained
from trainables.algorithms.params import OffPolicyParams, Tau
from trainables.data import Array, Batch, Spaces
from trainables.networks.network import BoundNetwork, Network
from trainables.settings import Count, Positive, Share


class DQNParams(OffPolicyParams):
    learning_rate: Positive = 1e-4
    max_grad_norm: Positive | None = 10.0
    batch_size: Count = 32
    tau: Tau = 1.0
    train_freq: Count = 4
    net_arch: list[Count] | None = None
    target_update_interval: Count = 10_000
    exploration_fraction: Share = 0.1
    exploration_initial_eps: Share = 1.0
    exploration_final_eps: Share = 0.05
    double: bool = False
    dueling: bool = False

    def resolve(self, spaces: Spaces) -> Self:
        resolved = super().resolve(spaces)
        if self.net_arch is not None:
            return resolved
        return resolved.model_copy(update={"net_arch": [] if spaces.pixels else [64, 64]})

    def hidden_layers(self) -> list[list[int]]:
        return [self.net_arch or []]

    def epsilon_at(self, progress: float) -> float:
        if progress >= self.exploration_fraction:
            return self.exploration_final_eps
        fall = self.exploration_initial_eps - self.exploration_final_eps
        return self.exploration_initial_eps - fall * progress / self.exploration_fraction


class DQN(Learner[DQNParams]):
    params_type = DQNParams
    discrete = True
    networks = ("q",)
    seconds_saved_by_compiling = 0.7e-3

    def initial_state(self) -> State:
        spaces, params = self.task.spaces, self.params
        outputs = spaces.n_actions + params.dueling
        self.network = Network(spaces, params, params.hidden_layers()[0], outputs)
        weights = self.network.initial_weights(self.generators("q"))
        return trained("q", weights) | {"q_target": weights.clone()}

    def q_values(self, network: BoundNetwork, inputs: Tensor) -> Tensor:
        output = network(inputs)
        if not self.params.dueling:
            return output
        value, advantage = output.split_with_sizes([1, self.task.spaces.n_actions], -1)
        return value + advantage - advantage.mean(-1, keepdim=True)

    def update(self, state: State, batch: Batch[Tensor], full: bool) -> None:
        successor = self.inputs(state, batch.successor)
        next_q = self.q_values(self.network.bind(state["q_target"]), successor)
        if self.params.double:
            chosen = self.q_values(self.network.bind(state["q"]), successor).argmax(-1, True)
            next_value = next_q.gather(-1, chosen).squeeze(-1)
        else:
            next_value = next_q.amax(-1)
        target = torch.addcmul(batch.reward, batch.discount, next_value)

        weights = tracked(state["q"])
        q = self.q_values(self.network.bind(weights), self.inputs(state, batch.observation))
        taken = q.gather(-1, batch.action.unsqueeze(-1)).squeeze(-1)
        loss = (batch.weight * F.smooth_l1_loss(taken, target, reduction="none")).mean(-1)
        descend(state, "q", loss, weights)
        self.record(state, loss, q.detach().amax(-1), (taken.detach() - target).abs())

    def stepped(self, vector_steps: int, n_envs: int) -> None:
        if vector_steps % max(self.params.target_update_interval // n_envs, 1) == 0:
            self.state["q_target"].lerp_(self.state["q"], self.params.tau)

    @cached_property
    def _online(self) -> BoundNetwork:
        return self.network.bind(self.state["q"])

    def policy(self, inputs: Tensor) -> Tensor:
        return self._online(inputs)

    def greedy(self, observation: Array) -> Array:
        # A dueling head's value and mean are the same for every action, so they can be skipped.
        actions: Array = self.outputs(observation)[..., int(self.params.dueling) :].argmax(-1)
        return actions

    def explore(self, observation: Array, steps: int) -> Array:
        epsilon = self.params.epsilon_at(steps / self.task.steps)
        draws = self._draws.take(observation.shape[1])
        slips = draws < epsilon
        n_slips = np.count_nonzero(slips)
        if n_slips == 0:
            return self.greedy(observation)
        # Given that a draw is below epsilon it is uniform there, so it picks the action too.
        random: Array = (np.minimum(draws / epsilon, 1 - 1e-9) * self.task.spaces.n_actions).astype(
            int
        )
        return (
            random if n_slips == slips.size else np.where(slips, random, self.greedy(observation))
        )
