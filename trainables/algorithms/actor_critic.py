"""What TD3 and SAC share: an actor, an ensemble of critics, and Gaussian noise."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Annotated, Any, ClassVar, Self, TypeVar

import numpy as np
import torch
from pydantic import BeforeValidator, Discriminator, SerializeAsAny, Tag
from torch import Tensor

from trainables.accel.device import upload
from trainables.algorithms.base import Learner, standard_normal
from trainables.algorithms.optimiser import State, tracked
from trainables.algorithms.params import OffPolicyParams
from trainables.common.data import Array, Batch, Spaces
from trainables.common.settings import Count, Natural, NonNegative, Positive, SettingError, Settings
from trainables.networks.bodies import DEFAULT, AnyBody, parse_body
from trainables.networks.bodies.base import Body
from trainables.networks.network import BoundNetwork, Network

FOR_TARGET, FOR_FIT, FOR_ACTOR = PASSES = range(3)
"""An update's passes through the critics, each with its own dropout."""


class SplitArch(Settings):
    pi: list[Count]
    qf: list[Count]


class SplitBody(Settings):
    pi: AnyBody = DEFAULT
    qf: AnyBody = DEFAULT


def _form(value: Any) -> str:
    return "<mapping>" if isinstance(value, dict | SplitArch) else "<list>"


def _bodies(value: Any) -> Any:
    if isinstance(value, dict) and value.keys() & {"pi", "qf", "actor", "critic"}:
        return SplitBody.model_validate(value)
    return parse_body(value)


NetArch = Annotated[
    Annotated[list[Count], Tag("<list>")] | Annotated[SplitArch, Tag("<mapping>")],
    Discriminator(_form),
]


class ActorCriticParams(OffPolicyParams):
    vector_net_arch: ClassVar[list[int]] = [256, 256]
    outputs_an_action: ClassVar[int] = 1

    net_arch: NetArch | None = None
    network: Annotated[SerializeAsAny[Body | SplitBody], BeforeValidator(_bodies)] = DEFAULT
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

    def idle_keys(self) -> Iterator[tuple[str, str]]:
        yield from super().idle_keys()
        if not (self.target_network or self.functional_regularization):
            yield "tau", "target_network: true"
        if self.every_rate_is_given:
            yield "learning_rate", "a network that has no rate of its own"

    @property
    def every_rate_is_given(self) -> bool:
        return bool(self.actor_learning_rate and self.critic_learning_rate)

    def networks(self, spaces: Spaces) -> list[Network]:
        arch, body = self.net_arch or [], self.network
        pi, qf = (arch.pi, arch.qf) if isinstance(arch, SplitArch) else (arch, arch)
        of_pi, of_qf = (body.pi, body.qf) if isinstance(body, SplitBody) else (body, body)
        actor = Network(spaces, self, of_pi, pi, self.outputs_an_action * spaces.n_actions)
        critic = Network(spaces, self, of_qf, qf, 1, action_layer=self.critic_action_layer)
        return [actor, *[critic] * self.n_critics]


P = TypeVar("P", bound=ActorCriticParams)


class ActorCritic(Learner[P]):
    discrete = False
    networks = ("actor", "critic")
    exploration_draw = staticmethod(standard_normal)

    def build(self, noise_draws: int) -> State:
        """The networks' state, and room for `noise_draws` noisy actions for each sample."""
        spaces, params, noise = self.task.spaces, self.params, self.noise
        self.actor, self.critic, *_ = params.networks(spaces)
        actor = self.actor.initial_weights(self.generators("actor"))
        sources, count, batch = self.generators("critic"), params.n_critics, params.batch_size
        critic = torch.cat([self.critic.initial_weights(sources) for _ in range(count)], 1)
        own = (params.critic_learning_rate, params.critic_weight_decay)
        return (
            self.trained("actor", actor, self.actor, params.actor_learning_rate)
            | self.trained("critic", critic, self.critic, *own)
            | {"critic_target": critic.clone()}
            | noise.room("noise", noise_draws, batch, spaces.n_actions)
            | noise.room("actor_noise", batch, self.actor.noise)
            | noise.room("critic_noise", len(PASSES), count, batch, self.critic.noise)
            | self.constants("tau")
        )

    def critics(
        self, state: State, weights: Tensor, inputs: Tensor, action: Tensor, purpose: int
    ) -> Tensor:
        """`[seed, critic, batch]` values. The critics run as so many more seeds."""
        n_seeds, count = weights.shape[0], weights.shape[1] // self.critic.size

        def repeat(x: Tensor) -> Tensor:
            return x.unsqueeze(1).expand(-1, count, *x.shape[1:]).flatten(0, 1)

        noise = state["critic_noise"][:, purpose, :count] if self.critic.noise else None
        network = self.critic.bind(weights.view(n_seeds * count, -1))
        q = network(repeat(inputs), repeat(action), None if noise is None else noise.flatten(0, 1))
        return q.view(n_seeds, count, -1)

    def next_value(self, state: State, successor: Tensor, action: Tensor) -> Tensor:
        lagging = self.params.target_network and not self.params.functional_regularization
        weights = state["critic_target" if lagging else "critic"]
        return self.critics(state, weights, successor, action, FOR_TARGET).amin(1)

    def fit_critics(
        self, state: State, inputs: Tensor, batch: Batch[Tensor], target: Tensor, scale: float
    ) -> None:
        """A step on the critics' mean squared errors, summed and times `scale`."""
        weights = tracked(state["critic"])
        q = self.critics(state, weights, inputs, batch.action, FOR_FIT)
        errors = q - target.unsqueeze(1)
        penalties = errors.square()
        if strength := self.params.functional_regularization:  # Piché et al. 2021
            earlier = self.critics(state, state["critic_target"], inputs, batch.action, FOR_FIT)
            penalties = penalties + strength * (q - earlier).square()
        loss = scale * (batch.weight * penalties.sum(1)).mean(-1)
        self.optimizer_step(state, "critic", loss, weights)
        self.record(state, loss, q.detach().amax(1), errors.detach().abs().mean(1))

    def follow_critics(self, state: State) -> None:
        if self.params.target_network or self.params.functional_regularization:
            state["critic_target"].lerp_(state["critic"], state["tau"])

    def exploration_noise(self, n_envs: int) -> Array:
        size = self.task.spaces.n_actions
        return self._draws.take(n_envs * size).reshape(-1, n_envs, size)

    def random_actions(
        self, n_envs: int, generators: Sequence[np.random.Generator] | None = None
    ) -> Array:
        shape = (n_envs, self.task.spaces.n_actions)
        return np.array(
            [g.uniform(-1, 1, shape) for g in generators or self._explorers], np.float32
        )

    @cached_property
    def _online(self) -> BoundNetwork:
        return self.actor.bind(self.state["actor"])

    def policy(self, inputs: Tensor, noise: Tensor | None = None) -> Tensor:
        return self._online(inputs)

    def greedy(self, observation: Array) -> Array:
        action: Array = np.tanh(self.outputs(observation)[..., : self.task.spaces.n_actions])
        return action

    def values(self, observation: Array, action: Array) -> Array:
        seen, taken = (upload(one, self.accelerator.device) for one in (observation, action))
        inputs = self.inputs(self.state, seen)
        each = self.state["critic"].chunk(self.params.n_critics, 1)
        return torch.cat([self.critic.bind(own)(inputs, taken) for own in each], -1).cpu().numpy()
