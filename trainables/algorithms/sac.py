"""SAC (Haarnoja et al. 2018), with a fixed or a learned temperature."""

import math
from collections.abc import Iterator
from typing import Annotated, Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import BeforeValidator, Field
from torch import Tensor

from trainables.algorithms.actor_critic import FOR_ACTOR, ActorCritic, ActorCriticParams
from trainables.algorithms.optimiser import State, with_grad
from trainables.common.data import Array, Batch, Spaces
from trainables.common.settings import Count, Natural, NonNegative, Positive

LOG_STD_MIN, LOG_STD_MAX = -20.0, 2.0


def _number(value: Any) -> float:
    """Returns NaN for anything but a finite number, so that every comparison with it fails."""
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
    outputs_per_action = 2
    per_row = ActorCriticParams.per_row | {"ent_coef", "ent_coef_learning_rate", "target_entropy"}

    learning_rate: Positive = 3e-4
    target_update_interval: Count = 1
    ent_coef: Annotated[float | str, BeforeValidator(_ent_coef)] = "auto"
    target_entropy: Annotated[float | str, BeforeValidator(_target_entropy)] = "auto"
    ent_coef_learning_rate: Positive | None = None
    target_value_noise: NonNegative = 0.0
    target_perturbations: Annotated[Natural, Field(le=1000)] = 0
    target_perturbation_std: NonNegative = 0.1

    def resolve(self, spaces: Spaces) -> Self:
        resolved = super().resolve(spaces)
        if self.target_entropy != "auto":
            return resolved
        return resolved.model_copy(update={"target_entropy": -float(spaces.n_actions)})

    def unused_keys(self) -> Iterator[tuple[str, str]]:
        yield from super().unused_keys()
        if not self.target_perturbations:
            yield "target_perturbation_std", "target_perturbations"
        if not isinstance(self.ent_coef, str):
            for key in ("ent_coef_learning_rate", "target_entropy"):
                yield key, "ent_coef: auto"

    @property
    def overrides_every_learning_rate(self) -> bool:
        learned = isinstance(self.ent_coef, str)
        uses_shared_rate = learned and not self.ent_coef_learning_rate
        return super().overrides_every_learning_rate and not uses_shared_rate


class SAC(ActorCritic[SACParams]):
    params_type = SACParams
    seconds_saved_by_compiling = 2e-3

    def initial_state(self) -> State:
        params = self.params
        state = self.build(noise_draws=2 + params.target_perturbations)
        if params.target_value_noise:
            state |= self.noise.allocate("value_noise", params.batch_size)
        if not isinstance(params.ent_coef, str):
            self.hparams["temperature"] = self.column("ent_coef")
            return state
        self.add_hparams("target_entropy")
        starts = (float(str(row.ent_coef).partition("_")[2] or 1) for row in self.rows)
        start = torch.tensor([[math.log(one)] for one in starts])
        return state | self.trainable("log_temperature", start, None, "ent_coef_learning_rate")

    def is_full(self, update: int) -> bool:
        return update % self.params.target_update_interval == 0

    @staticmethod
    def sample(outputs: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """A squashed Gaussian action and its log-probability."""
        mean, log_std = outputs.chunk(2, -1)
        log_std = log_std.clamp(LOG_STD_MIN, LOG_STD_MAX)
        raw = torch.addcmul(mean, log_std.exp(), noise)
        gaussian = -0.5 * noise.square() - 0.5 * math.log(2 * math.pi) - log_std
        squash = 2 * (math.log(2) - raw - F.softplus(-2 * raw))  # log(1 - tanh²), without overflow
        return raw.tanh(), (gaussian - squash).sum(-1)

    def update(self, state: State, batch: Batch[Tensor], full: bool) -> None:
        inputs = self.inputs(state, batch.observation)
        successor = self.inputs(state, batch.successor)
        noise, next_noise, *perturbations = state["noise"].unbind(1)
        learned = "log_temperature" in state
        temperature = state["log_temperature"].exp() if learned else self.hparams["temperature"]

        next_outputs = self.actor.bind(state["actor"])(successor)
        next_action, next_log_p = self.sample(next_outputs, next_noise)
        next_q = self._smoothed_value(state, successor, next_action, perturbations)
        target = torch.addcmul(batch.reward, batch.discount, next_q - temperature * next_log_p)
        if self.params.target_value_noise:
            target = target + self.params.target_value_noise * state["value_noise"]
        self.fit_critics(state, inputs, batch, target, scale=0.5)

        weights = with_grad(state["actor"])
        outputs = self.actor.bind(weights)(inputs, noise=state.get("actor_noise"))
        action, log_p = self.sample(outputs, noise)
        q = self.critics(state, state["critic"], inputs, action, FOR_ACTOR).amin(1)
        self.optimizer_step(state, "actor", (temperature * log_p - q).mean(-1), weights)

        if learned:
            log_temperature = with_grad(state["log_temperature"])
            shortfall = log_p.detach().mean(-1, keepdim=True) + self.hparams["target_entropy"]
            loss = -log_temperature * shortfall
            self.optimizer_step(state, "log_temperature", loss, log_temperature)
        if full:
            self.update_target_critics(state)

    def _smoothed_value(
        self, state: State, successor: Tensor, action: Tensor, perturbations: list[Tensor]
    ) -> Tensor:
        if not perturbations:
            return self.next_value(state, successor, action)
        std = self.params.target_perturbation_std
        nearby = ((action + std * noise).clamp(-1, 1) for noise in perturbations)
        return torch.stack([self.next_value(state, successor, one) for one in nearby]).mean(0)

    def explore(self, observation: Array, steps: int, mask: Array | None = None) -> Array:
        output, size = self.outputs(observation), self.task.spaces.n_actions
        std = np.exp(np.minimum(np.maximum(output[..., size:], LOG_STD_MIN), LOG_STD_MAX))
        action: Array = np.tanh(output[..., :size] + std * self.exploration_noise(output.shape[1]))
        return action
