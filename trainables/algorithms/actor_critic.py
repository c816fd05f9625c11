"""What TD3 and SAC share: an actor, an ensemble of critics, and Gaussian noise."""

from functools import cached_property
from typing import Annotated, Any, ClassVar, Self, TypeVar

import numpy as np
import torch
from pydantic import Discriminator, Tag
from torch import Tensor

from trainables import seeding
from trainables.algorithms.base import Learner
from trainables.algorithms.optimiser import State, descend, tracked, trained
from trainables.algorithms.params import OffPolicyParams
from trainables.data import Array, Batch, Spaces
from trainables.networks.network import BoundNetwork, Network
from trainables.settings import Count, Settings


class SplitArch(Settings):
    pi: list[Count]
    qf: list[Count]


def _form(value: Any) -> str:
    return "<mapping>" if isinstance(value, dict | SplitArch) else "<list>"


NetArch = Annotated[
    Annotated[list[Count], Tag("<list>")] | Annotated[SplitArch, Tag("<mapping>")],
    Discriminator(_form),
]


class ActorCriticParams(OffPolicyParams):
    vector_net_arch: ClassVar[list[int]] = [256, 256]

    net_arch: NetArch | None = None
    n_critics: Count = 2

    def resolve(self, spaces: Spaces) -> Self:
        resolved = super().resolve(spaces)
        if self.net_arch is not None:
            return resolved
        default = [256, 256] if spaces.pixels else self.vector_net_arch
        return resolved.model_copy(update={"net_arch": default})

    def hidden_layers(self) -> list[list[int]]:
        arch = self.net_arch or []
        pi, qf = (arch.pi, arch.qf) if isinstance(arch, SplitArch) else (arch, arch)
        return [pi, *[qf] * self.n_critics]


P = TypeVar("P", bound=ActorCriticParams)


class ActorCritic(Learner[P]):
    discrete = False
    networks = ("actor", "critic")
    drawn = ("noise",)

    def build(self, actor_outputs: int, noise_draws: int) -> State:
        """The networks' state, and room for `noise_draws` noisy actions for each sample."""
        spaces, params = self.task.spaces, self.params
        pi, qf, *_ = params.hidden_layers()
        self.actor = Network(spaces, params, pi, actor_outputs)
        self.critic = Network(spaces, params, qf, 1, action_inputs=spaces.n_actions)
        actor = self.actor.initial_weights(self.generators("actor"))
        sources = self.generators("critic")
        critic = torch.cat(
            [self.critic.initial_weights(sources) for _ in range(params.n_critics)], 1
        )
        noise = torch.zeros(len(self.task.seeds), noise_draws, params.batch_size, spaces.n_actions)
        return (
            trained("actor", actor)
            | trained("critic", critic)
            | {"critic_target": critic.clone(), "noise": noise}
            | self.constants("tau")
        )

    def critics(self, weights: Tensor, inputs: Tensor, action: Tensor) -> Tensor:
        """`[seed, critic, batch]` values. The critics run as so many more seeds."""
        n_seeds, size = weights.shape[0], sum(self.critic.sizes)
        count = weights.shape[1] // size

        def repeat(x: Tensor) -> Tensor:
            return x.unsqueeze(1).expand(-1, count, *x.shape[1:]).flatten(0, 1)

        network = self.critic.bind(weights.view(n_seeds * count, size))
        return network(repeat(inputs), repeat(action)).view(n_seeds, count, -1)

    def fit_critics(
        self, state: State, inputs: Tensor, batch: Batch[Tensor], target: Tensor, scale: float
    ) -> None:
        """A step on the critics' mean squared errors, summed and times `scale`."""
        weights = tracked(state["critic"])
        q = self.critics(weights, inputs, batch.action)
        errors = q - target.unsqueeze(1)
        loss = scale * (batch.weight * errors.square().sum(1)).mean(-1)
        descend(state, "critic", loss, weights)
        self.record(state, loss, q.detach().amax(1), errors.detach().abs().mean(1))

    def draw(self, noise: State) -> None:
        for seed, generator in enumerate(self._noise_sources):
            noise["noise"][seed].normal_(generator=generator)

    def exploration_noise(self, n_envs: int) -> Array:
        size = self.task.spaces.n_actions
        return self._draws.take(n_envs * size).reshape(-1, n_envs, size)

    @staticmethod
    def exploration_draw(generator: np.random.Generator, count: int) -> Array:
        return generator.standard_normal(count, np.float32)

    def snapshot(self) -> dict[str, Any]:
        states = [source.get_state().numpy() for source in self._noise_sources]
        return super().snapshot() | {"noise": {self.accelerator.device.type: states}}

    def restore(self, saved: dict[str, Any]) -> None:
        super().restore(saved)
        states = saved["noise"].get(self.accelerator.device.type)
        for index, source in enumerate(self._noise_sources):
            if states:
                source.set_state(torch.from_numpy(states[index]))
            else:  # it has moved between a CPU and a GPU, whose generators differ
                seed = self.task.seeds[index]
                source.manual_seed(seeding.derive(seed, "update noise", self.updates))

    @cached_property
    def _noise_sources(self) -> list[torch.Generator]:
        device = self.accelerator.device
        return [
            torch.Generator(device).manual_seed(seeding.derive(seed, "update noise"))
            for seed in self.task.seeds
        ]

    @cached_property
    def _online(self) -> BoundNetwork:
        return self.actor.bind(self.state["actor"])

    def policy(self, inputs: Tensor) -> Tensor:
        return self._online(inputs)

    def greedy(self, observation: Array) -> Array:
        action: Array = np.tanh(self.outputs(observation)[..., : self.task.spaces.n_actions])
        return action
