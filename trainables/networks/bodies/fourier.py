"""Fourier features (Tancik et al. 2020; Li and Pathak 2021) in front of an MLP."""

import math
from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
import torch
from torch import Tensor

from trainables.common.data import Array
from trainables.common.settings import AnyCase, Count, Positive
from trainables.networks.bodies.base import Body, Built, stacked
from trainables.networks.factory import LayerFactory
from trainables.networks.layers import ConcatInput, Layer
from trainables.networks.parameters import Parameter


class FourierFeatures(Layer):
    """The sine and cosine of each frequency, which is in turns for a unit of input."""

    def __init__(self, frequencies: Parameter) -> None:
        self.parameters = (frequencies,)

    def __call__(self, x: Tensor, /, *tensors: Tensor) -> Tensor:
        frequencies = tensors[0] if self.parameters[0].trained else tensors[0].detach()
        angle = torch.bmm(x, frequencies) * math.tau
        return torch.cat([angle.sin(), angle.cos()], -1)


class Fourier(Body):
    min_layers = 0

    frequencies: Count = 32
    distribution: Annotated[Literal["gaussian", "loguniform"], AnyCase] = "gaussian"
    scale: Positive = 0.05
    octaves: Positive = 6.0
    learned: bool = True
    raw_input: bool = True

    def build(self, inputs: int, hidden: Sequence[int], factory: LayerFactory) -> Built:
        features = FourierFeatures(Parameter((inputs, self.frequencies), self._draw, self.learned))
        layers: list[Layer] = [features, ConcatInput()] if self.raw_input else [features]
        return stacked(layers, 2 * self.frequencies + self.raw_input * inputs, hidden, factory)

    def _draw(self, generator: np.random.Generator, shape: tuple[int, ...]) -> Array:
        if self.distribution == "gaussian":
            return generator.normal(0, self.scale, shape)
        sizes = self.scale * 2 ** (self.octaves * generator.uniform(-0.5, 0.5, shape[1]))
        directions = generator.standard_normal(shape)
        scaled: Array = sizes * directions / np.linalg.norm(directions, axis=0)
        return scaled
