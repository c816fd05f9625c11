"""An encoder, a body and a linear head, over one flat row of weights for each seed."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from trainables.common.data import Grid, Spaces
from trainables.networks.bodies.base import Body
from trainables.networks.config import NetworkParams
from trainables.networks.convolutions import Convolutions, GridConvolutions
from trainables.networks.factory import LayerFactory
from trainables.networks.layers import ConcatInput, Dropout, Layer, Spectral
from trainables.networks.parameters import uniform
from trainables.networks.recurrent import GRU, Recurrence

INITIAL_POWER_ITERATIONS = 15


class Network:
    """An architecture, without weights. Those are `[seed, size]`, for one optimiser pass."""

    def __init__(
        self,
        spaces: Spaces,
        params: NetworkParams,
        body: Body,
        hidden: Sequence[int],
        outputs: int,
        *,
        action_layer: int | None = None,
        noisy_std: float | None = None,
        recurrence: Recurrence | None = None,
    ) -> None:
        """A critic has `action_layer` dense layers before the action joins and the body begins."""
        norm = params.layer_norm if body.layer_norm is None else body.layer_norm
        activation, orthogonal = params.activation_fn, params.ortho_init
        factory = LayerFactory(activation, norm, body.dropout, orthogonal, noisy_std)
        self.encoder, width = _encoder(spaces, params, factory, recurrence)
        hidden = body.widths(hidden)
        if action_layer is not None:
            for units in hidden[:action_layer]:
                self.encoder += factory.dense(width, units)
                width = units
            hidden, width = hidden[action_layer:], width + spaces.n_actions
        self.body, width = body.build(width, hidden, factory)
        small = params.output_init and (uniform(params.output_init),) * 2
        head = factory.linear(width, outputs, small or factory.initializers(width, gain=1.0))
        self.body.append(head)

        self.layers = self.encoder + self.body
        self.parameters = [p for layer in self.layers for p in layer.parameters]
        self.sizes = [math.prod(parameter.shape) for parameter in self.parameters]
        self.size = sum(self.sizes)
        self.noise = sum(layer.noise for layer in self.layers)
        self.has_buffers = any(isinstance(layer, Spectral) for layer in self.layers)
        self.sequence_length = recurrence.length if recurrence else 1
        """The number of observations in one sample."""

    @property
    def multiplications(self) -> int:
        """An estimate for one sample's forward pass."""
        convolutions = (layer for layer in self.encoder if isinstance(layer, Convolutions))
        per_image = sum(layer.extra_multiplications for layer in convolutions)
        extra = sum(layer.extra_multiplications for layer in self.layers)
        return self.size + extra + (self.sequence_length - 1) * per_image

    @property
    def activations(self) -> int:
        """An estimate of the values that one sample keeps for the backward pass."""
        return self.sequence_length * sum(p.shape[-1] for p in self.parameters if p.shape[0] == 1)

    def initial_weights(self, generators: Sequence[np.random.Generator]) -> Tensor:
        """One row of weights from each generator."""
        rows = []
        for generator in generators:
            values = [p.initializer(generator, p.shape).ravel() for p in self.parameters]
            rows.append(torch.tensor(np.concatenate(values)[None], dtype=torch.float32))
            for _ in range(INITIAL_POWER_ITERATIONS * self.has_buffers):
                self.bind(rows[-1]).update_buffers()
        return torch.cat(rows)

    def trained_mask(self) -> Tensor:
        """A row with 1 for each weight that is trained, and 0 for the others."""
        trained = np.array([p.trained for p in self.parameters], np.float32)
        return torch.from_numpy(trained.repeat(self.sizes))

    def bind(self, weights: Tensor) -> "BoundNetwork":
        return BoundNetwork(self, weights)


class BoundNetwork:
    """A network over views of its weights, so it follows their updates in place."""

    def __init__(self, network: Network, weights: Tensor) -> None:
        pieces = zip(weights.split_with_sizes(network.sizes, 1), network.parameters, strict=True)
        views = (piece.view(-1, *parameter.shape) for piece, parameter in pieces)
        self._layers = [(one, [next(views) for _ in one.parameters]) for one in network.layers]
        self._body_at = len(network.encoder)

    def __call__(
        self,
        x: Tensor,
        action: Tensor | None = None,
        noise: Tensor | None = None,
        acting: bool = False,
    ) -> Tensor:
        """`noise` is `[seed, batch, Network.noise]`. Without it, the network is deterministic.

        `acting` switches dropout off.
        """
        source, used = x, 0
        for position, (layer, weights) in enumerate(self._layers):
            if position == self._body_at:
                source = x = x if action is None else torch.cat([x, action], -1)
            if isinstance(layer, ConcatInput):
                x = torch.cat([x, source], -1)
            elif layer.noise and noise is not None and not (acting and isinstance(layer, Dropout)):
                x = layer(x, *weights, noise[..., used : (used := used + layer.noise)])
            else:
                x = layer(x, *weights)
        return x

    def update_buffers(self) -> None:
        """Must be called after each change of the weights."""
        for layer, weights in self._layers:
            layer.update_buffers(*weights)


def _encoder(
    spaces: Spaces, params: NetworkParams, factory: LayerFactory, recurrence: Recurrence | None
) -> tuple[list[Layer], int]:
    layers: list[Layer] = []
    width = spaces.observation_shape[0]
    if params.convolved(spaces):
        kernels = params.conv_layers or []
        grid = spaces.grid or (Grid._make((0, *spaces.inset, 1)) if spaces.inset else None)
        convolutions = (
            GridConvolutions(grid, width, kernels, factory)
            if grid
            else Convolutions(spaces.image, kernels, factory)
        )
        # Noise is drawn for each sample, not for each observation of a sequence.
        dense_factory = replace(factory, dropout=0.0, noisy_std=None) if recurrence else factory
        width = params.features_dim
        layers = [convolutions, *dense_factory.dense(convolutions.outputs, width)]
    if recurrence:
        return [*layers, GRU(width, recurrence, factory)], recurrence.width
    return layers, width
