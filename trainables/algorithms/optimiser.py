"""Optimisers over flat `[seed, size]` weights, in place and with no read of a tensor's value."""

from typing import Annotated, Any

import torch
from pydantic import BeforeValidator, SerializeAsAny
from torch import Tensor

from trainables.common.settings import BelowOne, Positive, Settings, named

State = dict[str, Tensor]


class Optimiser(Settings):
    """What it keeps for the weights `name` lies in the learner's state, as `name.*`."""

    name: str

    def moments(self, weights: Tensor) -> State:
        raise NotImplementedError

    def prepare(self, state: State, name: str, rate: Tensor) -> tuple[Tensor, Tensor | float]:
        """This step's rate and epsilon. With these scalars done first, the rest is one chain of
        elementwise steps, which compiles to one pass over the weights."""
        raise NotImplementedError

    def direction(self, state: State, name: str, gradient: Tensor, eps: Tensor | float) -> Tensor:
        raise NotImplementedError


class Adam(Optimiser):
    beta1: BelowOne = 0.9
    beta2: BelowOne = 0.999

    def moments(self, weights: Tensor) -> State:
        # 1 - beta ** t, kept as running values: a compiled `pow` would be paid for each weight.
        biases = {key: torch.zeros(()) for key in ("mean_bias", "square_bias")}
        return {key: torch.zeros_like(weights) for key in ("mean", "square")} | biases

    def prepare(self, state: State, name: str, rate: Tensor) -> tuple[Tensor, Tensor | float]:
        mean_bias = state[f"{name}.mean_bias"].mul_(self.beta1).add_(1 - self.beta1)
        root = state[f"{name}.square_bias"].mul_(self.beta2).add_(1 - self.beta2).sqrt()
        return rate * root / mean_bias, state["adam_eps"] * root

    def direction(self, state: State, name: str, gradient: Tensor, eps: Tensor | float) -> Tensor:
        mean = state[f"{name}.mean"].lerp_(gradient, 1 - self.beta1)
        square = state[f"{name}.square"].mul_(self.beta2)
        return mean / square.addcmul_(gradient, gradient, value=1 - self.beta2).sqrt().add_(eps)


class RMSprop(Optimiser):
    alpha: BelowOne = 0.99
    eps: Positive = 1e-8
    momentum: BelowOne = 0.0
    centered: bool = False

    def moments(self, weights: Tensor) -> State:
        kept = ["square", *["mean"] * self.centered, *["velocity"] * bool(self.momentum)]
        return {key: torch.zeros_like(weights) for key in kept}

    def prepare(self, state: State, name: str, rate: Tensor) -> tuple[Tensor, Tensor | float]:
        return rate, self.eps

    def direction(self, state: State, name: str, gradient: Tensor, eps: Tensor | float) -> Tensor:
        square = state[f"{name}.square"].mul_(self.alpha)
        square = square.addcmul_(gradient, gradient, value=1 - self.alpha)
        if self.centered:
            mean = state[f"{name}.mean"].lerp_(gradient, 1 - self.alpha)
            square = torch.addcmul(square, mean, mean, value=-1).clamp(min=0)
        step = gradient / square.sqrt().add_(eps)
        return state[f"{name}.velocity"].mul_(self.momentum).add_(step) if self.momentum else step


OPTIMISERS: dict[str, type[Optimiser]] = {"adam": Adam, "rmsprop": RMSprop}


def _parse(value: Any) -> Any:
    return named(value, OPTIMISERS, "adam")


AnyOptimiser = Annotated[SerializeAsAny[Optimiser], BeforeValidator(_parse)]


def tracked(weights: Tensor) -> Tensor:
    """`weights` as something to differentiate by."""
    return weights.detach().requires_grad_()


def optimizer_step(
    optimiser: Optimiser, state: State, name: str, loss: Tensor, weights: Tensor
) -> None:
    """One step down `loss`, which has an entry for each seed, from `tracked(state[name])`."""
    (gradient,) = torch.autograd.grad(loss.sum(), weights)
    rate = state["learning_rate"]
    if f"{name}.pace" in state:
        rate = rate * state[f"{name}.pace"]
    rate, eps = optimiser.prepare(state, name, rate)
    if "max_grad_norm" in state:
        norm = torch.linalg.vector_norm(gradient, dim=1, keepdim=True)
        gradient = gradient * (state["max_grad_norm"] / (norm + 1e-6)).clamp(max=1.0)
    if f"{name}.decay" in state:
        gradient = torch.addcmul(gradient, state[name], state[f"{name}.decay"])
    state[name].addcmul_(optimiser.direction(state, name, gradient, eps), rate, value=-1)
