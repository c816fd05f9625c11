"""TD3 (Fujimoto et al. 2018). DDPG is TD3 with its three additions switched off."""

import math
from collections.abc import Iterator
from typing import Annotated, Any, Literal

import numpy as np
import torch
from torch import Tensor

from trainables.algorithms.actor_critic import FOR_ACTOR, ActorCritic, ActorCriticParams
from trainables.algorithms.optimiser import State, with_grad
from trainables.common.data import Array, Batch, Step
from trainables.common.settings import AnyCase, Count, NonNegative, Positive, Switch

PLAIN_DDPG = {"n_critics": 1, "policy_delay": 1, "target_policy_noise": 0.0}
PRESETS: dict[str, dict[str, Any]] = {
    "original_ddpg": {  # Lillicrap et al. 2016, without its batch normalisation
        **PLAIN_DDPG,
        "actor_learning_rate": 1e-4,
        "critic_weight_decay": 1e-2,
        "critic_action_layer": 1,
        "output_init": 3e-3,
        "tau": 1e-3,
        "batch_size": 64,
        "noise_type": "ornstein_uhlenbeck",
        "noise_std": 0.2,
        "noise_dt": 1.0,
    },
    "retuned_ddpg": {**PLAIN_DDPG, "batch_size": 100},  # "our DDPG" of the TD3 paper
}


class TD3Params(ActorCriticParams):
    vector_net_arch = [400, 300]
    per_row = ActorCriticParams.per_row | {"noise_std", "target_policy_noise", "target_noise_clip"}

    preset: Annotated[Literal["original_ddpg", "retuned_ddpg"] | None, Switch, AnyCase] = None
    learning_rate: Positive = 1e-3
    noise_type: Annotated[Literal["normal", "ornstein_uhlenbeck"], AnyCase] = "normal"
    noise_std: NonNegative = 0.1
    noise_theta: Positive = 0.15
    noise_dt: Positive = 0.01
    policy_delay: Count = 2
    target_policy_noise: NonNegative = 0.2
    target_noise_clip: NonNegative = 0.5

    @classmethod
    def _expand(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return PRESETS.get(str(data.get("preset")).lower(), {}) | data

    def unused_keys(self) -> Iterator[tuple[str, str]]:
        yield from super().unused_keys()
        if self.noise_type == "normal":
            for key in ("noise_theta", "noise_dt"):
                yield key, "noise_type: ornstein_uhlenbeck"
        if not self.noise_std:
            yield "noise_type", "a noise_std above 0"
        if not self.target_policy_noise:
            yield "target_noise_clip", "a target_policy_noise above 0"


class DDPGParams(TD3Params):
    n_critics: Count = 1
    policy_delay: Count = 1
    target_policy_noise: NonNegative = 0.0


class TD3(ActorCritic[TD3Params]):
    params_type = TD3Params
    seconds_saved_by_compiling = 1e-3

    def initial_state(self) -> State:
        self._uses_ou_noise = self.params.noise_type == "ornstein_uhlenbeck"
        self._ou_noise: Array = np.zeros((), np.float32)
        self._noise_std = self.column("noise_std").numpy()[..., None]
        state = self.build(noise_draws=1)
        state["actor_target"] = state["actor"].clone()
        self.add_hparams("target_policy_noise", "target_noise_clip")
        return state

    def is_full(self, update: int) -> bool:
        return update % self.params.policy_delay == 0

    def update(self, state: State, batch: Batch[Tensor], full: bool) -> None:
        inputs = self.inputs(state, batch.observation)
        successor = self.inputs(state, batch.successor)

        std, clip = (self.hparams[f"target_{k}"][..., None] for k in ("policy_noise", "noise_clip"))
        noise = (state["noise"][:, 0] * std).clamp(-clip, clip)
        actor = self.actor.bind(state["actor_target" if self.params.target_network else "actor"])
        next_q = self.next_value(state, successor, (actor(successor).tanh() + noise).clamp(-1, 1))
        target = torch.addcmul(batch.reward, batch.discount, next_q)
        self.fit_critics(state, inputs, batch, target, scale=1.0)
        if not full:
            return

        weights = with_grad(state["actor"])
        action = self.actor.bind(weights)(inputs, noise=state.get("actor_noise")).tanh()
        q = self.critics(state, state["critic"][:, : self.critic.size], inputs, action, FOR_ACTOR)
        self.optimizer_step(state, "actor", -q.mean((1, 2)), weights)
        self.update_target_critics(state)
        state["actor_target"].lerp_(state["actor"], self.hparams["tau"])

    def explore(self, observation: Array, steps: int, mask: Array | None = None) -> Array:
        params = self.params
        noise = self._noise_std * self.exploration_noise(observation.shape[1])
        if self._uses_ou_noise:
            decay = max(0.0, 1 - params.noise_theta * params.noise_dt)
            noise = self._ou_noise = decay * self._ou_noise + math.sqrt(params.noise_dt) * noise
        action: Array = np.minimum(np.maximum(self.greedy(observation) + noise, -1), 1)
        return action

    def observe(self, observation: Array, step: Step) -> None:
        super().observe(observation, step)
        if self._uses_ou_noise:
            self._ou_noise = self._ou_noise * ~step.episode_over[..., None]

    def extra_state(self) -> dict[str, Any]:
        return super().extra_state() | {"drift": self._ou_noise}

    def load_extra_state(self, saved: dict[str, Any]) -> None:
        super().load_extra_state(saved)
        self._ou_noise = saved["drift"]


class DDPG(TD3):
    params_type = DDPGParams
