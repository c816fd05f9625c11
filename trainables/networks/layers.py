"""Layers as functions of their weights. Inputs and weights have the seed as their first axis."""

from collections.abc import Callable, Sequence
from statistics import NormalDist

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from trainables.common.data import Array
from trainables.networks.parameters import Initializer, Parameter, constant, uniform

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu,
    "tanh": torch.tanh,
    "elu": F.elu,
    "leaky_relu": F.leaky_relu,
    "gelu": F.gelu,
    "silu": F.silu,
}
TINY = 1e-12


class Layer:
    """A layer is called with its input, a tensor for each of its `parameters`, and any noise."""

    parameters: Sequence[Parameter] = ()
    noise = 0
    """How many standard normal numbers it can use for each sample."""
    extra_multiplications = 0
    """Multiplications for each sample, beyond one for each weight."""

    def __call__(self, x: Tensor, /, *tensors: Tensor) -> Tensor:
        raise NotImplementedError

    def initial_values(self, generator: np.random.Generator) -> list[Array]:
        return [p.initializer(generator, p.shape) for p in self.parameters]

    def update_buffers(self, *weights: Tensor) -> None:
        """Recomputes the untrained parameters from the trained ones, in place."""


class ConcatInput(Layer):
    """A marker: the body's input is concatenated to the activations here."""


class Linear(Layer):
    def __init__(self, inputs: int, outputs: int, weight: Initializer, bias: Initializer) -> None:
        self.parameters = (Parameter((inputs, outputs), weight), Parameter((1, outputs), bias))

    def __call__(self, x: Tensor, /, *tensors: Tensor) -> Tensor:
        weight, bias = tensors
        return torch.bmm(x, weight) + bias


class Noisy(Layer):
    """A linear layer with learned, factorised noise on its weights (Fortunato et al. 2018)."""

    def __init__(self, linear: Linear, std: float) -> None:
        self._linear, self._widths = linear, linear.parameters[0].shape
        initial_std = constant(std / self._widths[0] ** 0.5)
        stds = (p._replace(initializer=initial_std) for p in linear.parameters)
        self.parameters = (*linear.parameters, *stds)
        self.noise = sum(self._widths)

    def __call__(self, x: Tensor, /, *tensors: Tensor) -> Tensor:
        weight, bias, weight_std, bias_std, *noise = tensors
        mean = self._linear(x, weight, bias)
        if not noise:
            return mean
        signed_root = noise[0] / (noise[0].abs() + TINY).sqrt()
        before, after = signed_root.split_with_sizes(self._widths, -1)
        return torch.addcmul(mean, self._linear(x * before, weight_std, bias_std), after)


class Spectral(Layer):
    """A linear layer divided by its matrix's largest singular value (Miyato et al. 2018).

    That value is stored with the weights, so a target network averages it too. Computed from the
    averaged matrix it would be too small, and bootstrapping on the larger outputs would diverge.
    """

    def __init__(self, linear: Layer) -> None:
        self._linear, self.noise = linear, linear.noise
        direction = Parameter((1, linear.parameters[0].shape[0]), uniform(1.0), trained=False)
        value = Parameter((1, 1), constant(1.0), trained=False)
        self.parameters = (direction, value, *linear.parameters)

    def __call__(self, x: Tensor, /, *tensors: Tensor) -> Tensor:
        direction, value, weight, *rest = tensors
        if weight.requires_grad:  # the same number, with its gradient
            value = _norm(torch.bmm(direction.detach(), weight))
        return self._linear(x, weight / value, *rest)

    def update_buffers(self, *weights: Tensor) -> None:
        """One step of power iteration."""
        direction, value, weight, *_ = weights
        refined = torch.bmm(torch.bmm(direction, weight), weight.transpose(1, 2))
        refined = refined / _norm(refined)
        value.copy_(_norm(torch.bmm(refined, weight)))
        direction.copy_(refined)


class Dropout(Layer):
    def __init__(self, width: int, rate: float) -> None:
        self.noise, self._lowest, self._gain = width, NormalDist().inv_cdf(rate), 1 / (1 - rate)

    def __call__(self, x: Tensor, /, *tensors: Tensor) -> Tensor:
        return x * ((tensors[0] >= self._lowest).float() * self._gain) if tensors else x


class LayerNorm(Layer):
    def __init__(self, width: int) -> None:
        self.parameters = tuple(Parameter((1, width), constant(value)) for value in (1.0, 0.0))

    def __call__(self, x: Tensor, /, *tensors: Tensor) -> Tensor:
        gain, bias = tensors
        return torch.addcmul(bias, F.layer_norm(x, x.shape[-1:]), gain)


class Activation(Layer):
    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        self._function = function

    def __call__(self, x: Tensor, /, *tensors: Tensor) -> Tensor:
        return self._function(x)


def _norm(row: Tensor) -> Tensor:
    return (row.square().sum(-1, keepdim=True) + TINY).sqrt()
