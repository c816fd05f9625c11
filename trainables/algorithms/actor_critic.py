"""What TD3 and SAC share: an actor, an ensemble of critics, and Gaussian noise."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any, ClassVar, Self, TypeVar

import numpy as np
import torch
from pydantic import Discriminator, Tag
from torch import Tensor

from trainables.accel.device import upload
from trainables.algorithms.off_policy import OffPolicyLearner
from trainables.algorithms.optimiser import State, with_grad
from trainables.algorithms.params import OffPolicyParams
from trainables.common import seeding
from trainables.common.data import Array, Batch, Spaces
from trainables.common.settings import Count, Natural, NonNegative, Positive, SettingError, Settings
from trainables.networks.bodies import DEFAULT, AnyBody
from trainables.networks.network import BoundNetwork, Network

FOR_TARGET, FOR_FIT, FOR_ACTOR = PASSES = range(3)
"""An update's passes through the critics, each with its own dropout."""


class SplitArch(Settings):
    pi: list[Count]
    qf: list[Count]


class SplitBody(Settings):
    pi: AnyBody = DEFAULT
    qf: AnyBody = DEFAULT


def _network_form(value: Any) -> str:
    split = isinstance(value, dict) and value.keys() & {"pi", "qf", "actor", "critic"}
    return "<split>" if split or isinstance(value, SplitBody) else "<shared>"


Bodies = Annotated[
    Annotated[AnyBody, Tag("<shared>")] | Annotated[SplitBody, Tag("<split>")],
    Discriminator(_network_form),
]
NetArch = Annotated[
    Annotated[list[Count], Tag("<list>")] | Annotated[SplitArch, Tag("<mapping>")],
    Discriminator(lambda value: "<mapping>" if isinstance(value, dict | SplitArch) else "<list>"),
]


class ActorCriticParams(OffPolicyParams):
    per_row = OffPolicyParams.per_row | {"actor_learning_rate", "critic_learning_rate"}
    vector_net_arch: ClassVar[list[int]] = [256, 256]
    outputs_per_action: ClassVar[int] = 1

    net_arch: NetArch | None = None
    network: Bodies = DEFAULT
    n_critics: Count = 2
    critic_action_layer: Natural = 0
    actor_learning_rate: Positive | None = None
    critic_learning_rate: Positive | None = None
    critic_weight_decay: NonNegative | None = None
    target_network: bool = True
    functional_regularization: NonNegative = 0.0

    def resolve(self, spaces: Spaces) -> Self:
        resolved = super().resolve(spaces)
        default = [256, 256] if self.convolved(spaces) else self.vector_net_arch
        arch = default if self.net_arch is None else self.net_arch
        depth = len(arch.qf if isinstance(arch, SplitArch) else arch)
        if self.critic_action_layer >= max(depth, 1):
            raise SettingError(
                ("net_arch",),
                f"needs more layers than critic_action_layer, {self.critic_action_layer}, or the "
                "critic would be linear in the action. Add a layer.",
            )
        return resolved.model_copy(update={"net_arch": arch})

    def unused_keys(self) -> Iterator[tuple[str, str]]:
        yield from super().unused_keys()
        if not (self.target_network or self.functional_regularization):
            yield "tau", "target_network: true"
        if self.overrides_every_learning_rate:
            yield "learning_rate", "a network that has no rate of its own"

    @property
    def overrides_every_learning_rate(self) -> bool:
        return bool(self.actor_learning_rate and self.critic_learning_rate)

    def networks(self, spaces: Spaces) -> list[Network]:
        arch, body = self.net_arch or [], self.network
        pi, qf = (arch.pi, arch.qf) if isinstance(arch, SplitArch) else (arch, arch)
        pi_body, qf_body = (body.pi, body.qf) if isinstance(body, SplitBody) else (body, body)
        actor = Network(spaces, self, pi_body, pi, self.outputs_per_action * spaces.n_actions)
        critic = Network(spaces, self, qf_body, qf, 1, action_layer=self.critic_action_layer)
        return [actor, *[critic] * self.n_critics]


P = TypeVar("P", bound=ActorCriticParams)


class ActorCritic(OffPolicyLearner[P]):
    discrete = False
    networks = ("actor", "critic")
    exploration_draw = staticmethod(seeding.standard_normal)

    def build(self, noise_draws: int) -> State:
        """Builds the networks, and allocates `noise_draws` action noises for each sample."""
        self.add_hparams("tau")
        spaces, params, noise = self.task.spaces, self.params, self.noise
        self.actor, self.critic, *_ = params.networks(spaces)
        actor = self.actor.initial_weights(self.generators("actor"))
        sources, count, batch = self.generators("critic"), params.n_critics, params.batch_size
        critic = torch.cat([self.critic.initial_weights(sources) for _ in range(count)], 1)
        overrides = ("critic_learning_rate", params.critic_weight_decay)
        return (
            self.trainable("actor", actor, self.actor, "actor_learning_rate")
            | self.trainable("critic", critic, self.critic, *overrides)
            | {"critic_target": critic.clone()}
            | noise.allocate("noise", noise_draws, batch, spaces.n_actions)
            | noise.allocate("actor_noise", batch, self.actor.noise)
            | noise.allocate("critic_noise", len(PASSES), count, batch, self.critic.noise)
        )

    def critics(
        self, state: State, weights: Tensor, inputs: Tensor, action: Tensor, purpose: int
    ) -> Tensor:
        """Returns `[seed, critic, batch]` values. The critics are batched like extra seeds."""
        n_seeds, count = weights.shape[0], weights.shape[1] // self.critic.size

        def repeat(x: Tensor) -> Tensor:
            return x.unsqueeze(1).expand(-1, count, *x.shape[1:]).flatten(0, 1)

        noise = state["critic_noise"][:, purpose, :count] if self.critic.noise else None
        network = self.critic.bind(weights.view(n_seeds * count, -1))
        q = network(repeat(inputs), repeat(action), None if noise is None else noise.flatten(0, 1))
        return q.view(n_seeds, count, -1)

    def next_value(self, state: State, successor: Tensor, action: Tensor) -> Tensor:
        use_target = self.params.target_network and not self.params.functional_regularization
        weights = state["critic_target" if use_target else "critic"]
        return self.critics(state, weights, successor, action, FOR_TARGET).amin(1)

    def fit_critics(
        self, state: State, inputs: Tensor, batch: Batch[Tensor], target: Tensor, scale: float
    ) -> None:
        """Takes a gradient step on the sum of the critics' mean squared errors, times `scale`."""
        weights = with_grad(state["critic"])
        q = self.critics(state, weights, inputs, batch.action, FOR_FIT)
        errors = q - target.unsqueeze(1)
        penalties = errors.square()
        if strength := self.params.functional_regularization:  # Piché et al. 2021
            prior = self.critics(state, state["critic_target"], inputs, batch.action, FOR_FIT)
            penalties = penalties + strength * (q - prior).square()
        loss = scale * (batch.weight * penalties.sum(1)).mean(-1)
        self.optimizer_step(state, "critic", loss, weights)
        self.record_metrics(state, loss, q.detach().amax(1), errors.detach().abs().mean(1))

    def update_target_critics(self, state: State) -> None:
        if self.params.target_network or self.params.functional_regularization:
            state["critic_target"].lerp_(state["critic"], self.hparams["tau"])

    def exploration_noise(self, n_envs: int) -> Array:
        size = self.task.spaces.n_actions
        return self._draws.take(n_envs * size).reshape(-1, n_envs, size)

    @cached_property
    def _online(self) -> BoundNetwork:
        return self.actor.bind(self.state["actor"])

    def policy(self, inputs: Tensor, noise: Tensor | None = None) -> Tensor:
        return self._online(inputs)

    def greedy(self, observation: Array, mask: Array | None = None) -> Array:
        action: Array = np.tanh(self.outputs(observation)[..., : self.task.spaces.n_actions])
        return action

    def values(self, observation: Array, action: Array) -> Array:
        device = self.accelerator.device
        inputs, taken = self.inputs(self.state, upload(observation, device)), upload(action, device)
        critics = map(self.critic.bind, self.state["critic"].chunk(self.params.n_critics, 1))
        return torch.cat([critic(inputs, taken) for critic in critics], -1).cpu().numpy()
