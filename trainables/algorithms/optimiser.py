"""Optimisers for flat `[seed, size]` weights. They work in place, and can be compiled."""

from typing import Annotated

import torch
from torch import Tensor

from trainables.common.settings import BelowOne, OneOf, Positive, Settings

State = dict[str, Tensor]
RateAndEpsilon = tuple[Tensor, Tensor | float]


class Optimiser(Settings):
    """The moments of the weights `name` are kept in the learner's state, as `name.*`."""

    name: str

    def moments(self, weights: Tensor) -> State:
        raise NotImplementedError

    def prepare(self, state: State, hparams: State, name: str, rate: Tensor) -> RateAndEpsilon:
        """Computes the step's scalars first, so that the rest compiles to one elementwise pass."""
        raise NotImplementedError

    def direction(self, state: State, name: str, gradient: Tensor, eps: Tensor | float) -> Tensor:
        raise NotImplementedError

    def step(self, state: State, hparams: State, name: str, gradient: Tensor) -> None:
        rate = hparams["learning_rate"]
        if f"{name}.lr_scale" in hparams:
            rate = rate * hparams[f"{name}.lr_scale"]
        rate, eps = self.prepare(state, hparams, name, rate)
        if "max_grad_norm" in hparams:
            norm = torch.linalg.vector_norm(gradient, dim=1, keepdim=True)
            gradient = gradient * (hparams["max_grad_norm"] / (norm + 1e-6)).clamp(max=1.0)
        if f"{name}.decay" in hparams:
            gradient = torch.addcmul(gradient, state[name], hparams[f"{name}.decay"])
        state[name].addcmul_(self.direction(state, name, gradient, eps), rate, value=-1)


class Adam(Optimiser):
    beta1: BelowOne = 0.9
    beta2: BelowOne = 0.999

    def moments(self, weights: Tensor) -> State:
        # 1 - beta ** t is kept as running values: a compiled `pow` would be paid for each weight.
        biases = {key: torch.zeros(()) for key in ("mean_bias", "square_bias")}
        return {key: torch.zeros_like(weights) for key in ("mean", "square")} | biases

    def prepare(self, state: State, hparams: State, name: str, rate: Tensor) -> RateAndEpsilon:
        mean_bias = state[f"{name}.mean_bias"].mul_(self.beta1).add_(1 - self.beta1)
        root = state[f"{name}.square_bias"].mul_(self.beta2).add_(1 - self.beta2).sqrt()
        return rate * root / mean_bias, hparams["adam_eps"] * root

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
        names = ["square", *["mean"] * self.centered, *["velocity"] * bool(self.momentum)]
        return {key: torch.zeros_like(weights) for key in names}

    def prepare(self, state: State, hparams: State, name: str, rate: Tensor) -> RateAndEpsilon:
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
AnyOptimiser = Annotated[Optimiser, OneOf(OPTIMISERS, "adam")]


def with_grad(weights: Tensor) -> Tensor:
    """A view of `weights` that autograd can differentiate by."""
    return weights.detach().requires_grad_()
