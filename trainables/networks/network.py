"""An encoder, a body and a linear head, over one flat row of weights for each seed."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from trainables.data import Spaces
from trainables.networks.config import NetworkParams
from trainables.networks.layers import Activation, Convolutions, Layer, LayerNorm, Linear

BoundLayers = list[tuple[Layer, list[Tensor]]]


class Network:
    """The architecture alone. Weights are `[seed, size]`, so an optimiser makes one pass."""

    def __init__(
        self,
        spaces: Spaces,
        params: NetworkParams,
        hidden: Sequence[int],
        outputs: int,
        action_inputs: int = 0,
    ) -> None:
        self.encoder: list[Layer] = []
        width = spaces.observation_shape[0]
        if spaces.pixels:
            convolutions = Convolutions(spaces.observation_shape, params.conv_layers or [])
            width = params.features_dim
            self.encoder = [convolutions, *_dense(convolutions.outputs, width, params)]
        self.body: list[Layer] = []
        width += action_inputs
        for units in hidden:
            self.body += _dense(width, units, params)
            width = units
        self.body.append(Linear(width, outputs))
        self.parameters = [p for layer in self.encoder + self.body for p in layer.parameters]
        self.sizes = [math.prod(parameter.shape) for parameter in self.parameters]

    @property
    def multiplications(self) -> int:
        """Roughly, for one sample's way forward."""
        convolutions = (layer for layer in self.encoder if isinstance(layer, Convolutions))
        return sum(self.sizes) + sum(layer.multiplications for layer in convolutions)

    def initial_weights(self, generators: Sequence[np.random.Generator]) -> Tensor:
        """One row of weights from each generator."""
        rows = [
            np.concatenate(
                [
                    generator.uniform(p.centre - p.spread, p.centre + p.spread, size)
                    for p, size in zip(self.parameters, self.sizes, strict=True)
                ]
            )
            for generator in generators
        ]
        return torch.tensor(np.stack(rows), dtype=torch.float32)

    def bind(self, weights: Tensor) -> "BoundNetwork":
        return BoundNetwork(self, weights)


class BoundNetwork:
    """A network over views of its weights, so it follows their updates in place."""

    def __init__(self, network: Network, weights: Tensor) -> None:
        pieces = zip(weights.split_with_sizes(network.sizes, 1), network.parameters, strict=True)
        views = (piece.view(-1, *parameter.shape) for piece, parameter in pieces)
        self._encoder: BoundLayers = [
            (layer, [next(views) for _ in layer.parameters]) for layer in network.encoder
        ]
        self._body: BoundLayers = [
            (layer, [next(views) for _ in layer.parameters]) for layer in network.body
        ]

    def __call__(self, x: Tensor, action: Tensor | None = None) -> Tensor:
        for layer, weights in self._encoder:
            x = layer(x, *weights)
        if action is not None:
            x = torch.cat([x, action], -1)
        for layer, weights in self._body:
            x = layer(x, *weights)
        return x


def _dense(inputs: int, outputs: int, params: NetworkParams) -> list[Layer]:
    norm: list[Layer] = [LayerNorm(outputs)] if params.layer_norm else []
    return [Linear(inputs, outputs), *norm, Activation(params.activation_fn)]
