"""Layers that hold no weights. Inputs and parameters alike have the seed as their first axis."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import torch
import torch.nn.functional as F
from torch import Tensor

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu,
    "tanh": torch.tanh,
    "elu": F.elu,
    "leaky_relu": F.leaky_relu,
    "gelu": F.gelu,
    "silu": F.silu,
}


class Parameter(NamedTuple):
    """One seed's parameter, which starts uniformly within `spread` of `centre`."""

    shape: tuple[int, ...]
    spread: float = 0.0
    centre: float = 0.0


class Layer(Protocol):
    parameters: Sequence[Parameter]

    def __call__(self, x: Tensor, /, *weights: Tensor) -> Tensor: ...


class Linear:
    def __init__(self, inputs: int, outputs: int) -> None:
        spread = 1 / math.sqrt(inputs)  # as torch.nn.Linear
        self.parameters: Sequence[Parameter] = (
            Parameter((inputs, outputs), spread),
            Parameter((1, outputs), spread),
        )

    def __call__(self, x: Tensor, /, *weights: Tensor) -> Tensor:
        weight, bias = weights
        return torch.bmm(x, weight) + bias


class LayerNorm:
    def __init__(self, width: int) -> None:
        self.parameters: Sequence[Parameter] = (
            Parameter((1, width), centre=1.0),
            Parameter((1, width)),
        )

    def __call__(self, x: Tensor, /, *weights: Tensor) -> Tensor:
        gain, bias = weights
        return torch.addcmul(bias, F.layer_norm(x, x.shape[-1:]), gain)


class Activation:
    parameters: Sequence[Parameter] = ()

    def __init__(self, name: str) -> None:
        self._function = ACTIVATIONS[name]

    def __call__(self, x: Tensor, /, *weights: Tensor) -> Tensor:
        return self._function(x)


class Convolutions:
    """From `[seed, batch, height, width, channel]` to flat features, with a ReLU after each.

    Filters and maps have their channels last, which on a CPU is up to four times faster.
    """

    def __init__(self, shape: tuple[int, ...], layers: Sequence[tuple[int, int, int]]) -> None:
        channels, height, width = shape
        parameters, self.multiplications = [], 0
        for filters, kernel, stride in layers:
            spread = 1 / math.sqrt(channels * kernel * kernel)
            parameters.append(Parameter((filters, kernel, kernel, channels), spread))
            parameters.append(Parameter((filters,), spread))
            channels = filters
            height, width = (max(0, (side - kernel) // stride + 1) for side in (height, width))
            self.multiplications += height * width * math.prod(parameters[-2].shape)
        self.parameters: Sequence[Parameter] = parameters
        self.outputs = channels * height * width
        """0 where the image is too small for these layers."""
        self._strides = [stride for _, _, stride in layers]

    def __call__(self, x: Tensor, /, *weights: Tensor) -> Tensor:
        # A CPU gains nothing from larger products, and keeps one seed's maps in its cache.
        return self.seed_by_seed(x, *weights) if x.is_cpu else self.as_groups(x, *weights)

    def seed_by_seed(self, x: Tensor, *weights: Tensor) -> Tensor:
        seeds = zip(x.unbind(), *(w.unbind() for w in weights), strict=True)
        return torch.stack([self._convolve(images, own, 1).flatten(1) for images, *own in seeds])

    def as_groups(self, x: Tensor, *weights: Tensor) -> Tensor:
        """One grouped convolution for each layer, however many seeds there are."""
        side_by_side = x.movedim(0, 3).flatten(3)
        maps = self._convolve(side_by_side, [w.flatten(0, 1) for w in weights], len(x))
        return torch.unflatten(maps, 3, (len(x), -1)).movedim(3, 0).flatten(2)

    def _convolve(self, images: Tensor, weights: Sequence[Tensor], groups: int) -> Tensor:
        maps = images.permute(0, 3, 1, 2)
        for kernel, bias, stride in zip(weights[::2], weights[1::2], self._strides, strict=True):
            if kernel.shape[1] == 1:  # strided, oneDNN's 1x1 backward writes out of bounds
                maps, stride = maps[:, :, ::stride, ::stride], 1
            maps = F.conv2d(maps, kernel.permute(0, 3, 1, 2), bias, stride, groups=groups).relu_()
        return maps.permute(0, 2, 3, 1)
