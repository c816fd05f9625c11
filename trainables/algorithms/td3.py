"""TD3 (Fujimoto et al. 2018). DDPG is TD3 with its three additions switched off."""

import numpy as np
import torch
from torch import Tensor

from trainables.algorithms.actor_critic import ActorCritic, ActorCriticParams
from trainables.algorithms.optimiser import State, descend, tracked
from trainables.data import Array, Batch
from trainables.settings import Count, NonNegative, Positive


class TD3Params(ActorCriticParams):
    vector_net_arch = [400, 300]

    learning_rate: Positive = 1e-3
    noise_std: NonNegative = 0.1
    policy_delay: Count = 2
    target_policy_noise: NonNegative = 0.2
    target_noise_clip: NonNegative = 0.5


class DDPGParams(TD3Params):
    n_critics: Count = 1
    policy_delay: Count = 1
    target_policy_noise: NonNegative = 0.0


class TD3(ActorCritic[TD3Params]):
    params_type = TD3Params
    seconds_saved_by_compiling = 1e-3

    def initial_state(self) -> State:
        state = self.build(actor_outputs=self.task.spaces.n_actions, noise_draws=1)
        state["actor_target"] = state["actor"].clone()
        return state | self.constants("target_policy_noise", "target_noise_clip")

    def is_full(self, update: int) -> bool:
        return update % self.params.policy_delay == 0

    def update(self, state: State, batch: Batch[Tensor], full: bool) -> None:
        inputs = self.inputs(state, batch.observation)
        successor = self.inputs(state, batch.successor)

        clip = state["target_noise_clip"]
        noise = (state["noise"][:, 0] * state["target_policy_noise"]).clamp(-clip, clip)
        next_action = self.actor.bind(state["actor_target"])(successor).tanh()
        next_q = self.critics(state["critic_target"], successor, (next_action + noise).clamp(-1, 1))
        target = torch.addcmul(batch.reward, batch.discount, next_q.amin(1))
        self.fit_critics(state, inputs, batch, target, scale=1.0)
        if not full:
            return

        weights = tracked(state["actor"])
        first_critic = state["critic"][:, : sum(self.critic.sizes)]
        q = self.critics(first_critic, inputs, self.actor.bind(weights)(inputs).tanh())
        descend(state, "actor", -q.mean((1, 2)), weights)
        state["critic_target"].lerp_(state["critic"], state["tau"])
        state["actor_target"].lerp_(state["actor"], state["tau"])

    def explore(self, observation: Array, steps: int) -> Array:
        noise = self.params.noise_std * self.exploration_noise(observation.shape[1])
        action: Array = np.minimum(np.maximum(self.greedy(observation) + noise, -1), 1)
        return action


class DDPG(TD3):
    params_type = DDPGParams
