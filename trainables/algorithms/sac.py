"""SAC (Haarnoja et al. 2018), with a fixed or a learned temperature."""

import math
from typing import Annotated, Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import BeforeValidator
from torch import Tensor

from trainables.algorithms.actor_critic import ActorCritic, ActorCriticParams
from trainables.algorithms.optimiser import State, descend, tracked, trained
from trainables.data import Array, Batch, Spaces
from trainables.networks.network import BoundNetwork
from trainables.settings import Count, Positive

LOG_STD_MIN, LOG_STD_MAX = -20.0, 2.0


def _number(value: Any) -> float:
    """NaN for whatever is not a finite number, so that every comparison with it fails."""
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError):
        return math.nan
    return number if math.isfinite(number) else math.nan


def _ent_coef(value: Any) -> float | str:
    text = str(value).lower()
    if text == "auto" or (text.startswith("auto_") and _number(text[5:]) > 0):
        return text
    if _number(value) >= 0:
        return float(value)
    raise ValueError("must be a number of 0 or more, auto, or auto_0.1 to learn it from 0.1")


def _target_entropy(value: Any) -> float | str:
    if str(value).lower() == "auto":
        return "auto"
    if math.isnan(_number(value)):
        raise ValueError("must be a number or auto")
    return float(value)


class SACParams(ActorCriticParams):
    learning_rate: Positive = 3e-4
    target_update_interval: Count = 1
    ent_coef: Annotated[float | str, BeforeValidator(_ent_coef)] = "auto"
    target_entropy: Annotated[float | str, BeforeValidator(_target_entropy)] = "auto"

    def resolve(self, spaces: Spaces) -> Self:
        resolved = super().resolve(spaces)
        if self.target_entropy != "auto":
            return resolved
        return resolved.model_copy(update={"target_entropy": -float(spaces.n_actions)})


class SAC(ActorCritic[SACParams]):
    params_type = SACParams
    seconds_saved_by_compiling = 2e-3

    def initial_state(self) -> State:
        state = self.build(actor_outputs=2 * self.task.spaces.n_actions, noise_draws=2)
        ent_coef, shape = self.params.ent_coef, (len(self.task.seeds), 1)
        if isinstance(ent_coef, str):
            start = math.log(float(ent_coef.partition("_")[2] or 1))
            state |= trained("log_temperature", torch.full(shape, start))
            return state | self.constants("target_entropy")
        return state | {"temperature": torch.full(shape, ent_coef)}

    def is_full(self, update: int) -> bool:
        return update % self.params.target_update_interval == 0

    @staticmethod
    def sample(actor: BoundNetwork, inputs: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """A squashed Gaussian action and its log-probability."""
        mean, log_std = actor(inputs).chunk(2, -1)
        log_std = log_std.clamp(LOG_STD_MIN, LOG_STD_MAX)
        raw = torch.addcmul(mean, log_std.exp(), noise)
        gaussian = -0.5 * noise.square() - 0.5 * math.log(2 * math.pi) - log_std
        squash = 2 * (math.log(2) - raw - F.softplus(-2 * raw))  # log(1 - tanh²), without overflow
        return raw.tanh(), (gaussian - squash).sum(-1)

    def update(self, state: State, batch: Batch[Tensor], full: bool) -> None:
        inputs = self.inputs(state, batch.observation)
        successor = self.inputs(state, batch.successor)
        noise, next_noise = state["noise"].unbind(1)
        learned = "log_temperature" in state
        temperature = state["log_temperature"].exp() if learned else state["temperature"]

        next_action, next_log_p = self.sample(
            self.actor.bind(state["actor"]), successor, next_noise
        )
        next_q = self.critics(state["critic_target"], successor, next_action).amin(1)
        target = torch.addcmul(batch.reward, batch.discount, next_q - temperature * next_log_p)
        self.fit_critics(state, inputs, batch, target, scale=0.5)

        weights = tracked(state["actor"])
        action, log_p = self.sample(self.actor.bind(weights), inputs, noise)
        q = self.critics(state["critic"], inputs, action).amin(1)
        descend(state, "actor", (temperature * log_p - q).mean(-1), weights)

        if learned:
            log_temperature = tracked(state["log_temperature"])
            shortfall = log_p.detach().mean(-1, keepdim=True) + state["target_entropy"]
            descend(state, "log_temperature", -log_temperature * shortfall, log_temperature)
        if full:
            state["critic_target"].lerp_(state["critic"], state["tau"])

    def explore(self, observation: Array, steps: int) -> Array:
        output, size = self.outputs(observation), self.task.spaces.n_actions
        std = np.exp(np.minimum(np.maximum(output[..., size:], LOG_STD_MIN), LOG_STD_MAX))
        action: Array = np.tanh(output[..., :size] + std * self.exploration_noise(output.shape[1]))
        return action
