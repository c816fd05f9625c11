"""An encoder, a body and a linear head, over one flat row of weights for each seed."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from trainables.common.data import Spaces
from trainables.networks.bodies.base import Body
from trainables.networks.config import NetworkParams
from trainables.networks.convolutions import Convolutions, GridConvolutions, InsetConvolutions
from trainables.networks.layers import Dropout, Layer, Rejoin
from trainables.networks.parameters import uniform
from trainables.networks.parts import Parts
from trainables.networks.recurrent import GRU, Recurrence

FIRST_SETTLINGS = 15


class Network:
    """The architecture alone. Weights are `[seed, size]`, so an optimiser makes one pass."""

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
        """With `action_layer`, so many plain layers come before the action and the body."""
        norm = params.layer_norm if body.layer_norm is None else body.layer_norm
        parts = Parts(params.activation_fn, norm, body.dropout, params.ortho_init, noisy_std)
        self.encoder, width = _encoder(spaces, params, parts, recurrence)
        hidden = body.widths(hidden)
        if action_layer is not None:
            for units in hidden[:action_layer]:
                self.encoder += parts.dense(width, units)
                width = units
            hidden, width = hidden[action_layer:], width + spaces.n_actions
        self.body, width = body.build(width, hidden, parts)
        small = params.output_init and (uniform(params.output_init),) * 2
        self.body.append(parts.linear(width, outputs, small or parts.starts(width, gain=1.0)))

        self.layers = self.encoder + self.body
        self.parameters = [p for layer in self.layers for p in layer.parameters]
        self.sizes = [math.prod(parameter.shape) for parameter in self.parameters]
        self.size = sum(self.sizes)
        self.noise = sum(layer.noise for layer in self.layers)
        self.settles = any(type(layer).settle is not Layer.settle for layer in self.layers)
        self.sequence_length = recurrence.length if recurrence else 1
        """The observations that make up a sample."""

    @property
    def multiplications(self) -> int:
        """Roughly, for one sample's way forward."""
        images = sum(one.reuses for one in self.encoder if isinstance(one, Convolutions))
        return (
            self.size + sum(one.reuses for one in self.layers) + (self.sequence_length - 1) * images
        )

    @property
    def activations(self) -> int:
        """Roughly, the numbers that one sample leaves for the way back."""
        return self.sequence_length * sum(p.shape[-1] for p in self.parameters if p.shape[0] == 1)

    def initial_weights(self, generators: Sequence[np.random.Generator]) -> Tensor:
        """One row of weights from each generator."""
        rows = []
        for generator in generators:
            starts = [p.start(generator, p.shape).ravel() for p in self.parameters]
            rows.append(torch.tensor(np.concatenate(starts)[None], dtype=torch.float32))
            for _ in range(FIRST_SETTLINGS * self.settles):
                self.bind(rows[-1]).settle()
        return torch.cat(rows)

    def trained_mask(self) -> Tensor:
        """A row with 1 for each weight that is trained, and 0 for the others."""
        return torch.tensor(
            np.repeat([float(p.trained) for p in self.parameters], self.sizes)
        ).float()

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

        `acting` leaves out dropout.
        """
        source, used = x, 0
        for position, (layer, weights) in enumerate(self._layers):
            if position == self._body_at:
                source = x = x if action is None else torch.cat([x, action], -1)
            if isinstance(layer, Rejoin):
                x = torch.cat([x, source], -1)
            elif layer.noise and noise is not None and not (acting and isinstance(layer, Dropout)):
                x = layer(x, *weights, noise[..., used : (used := used + layer.noise)])
            else:
                x = layer(x, *weights)
        return x

    def settle(self) -> None:
        """For after each change of the weights."""
        for layer, weights in self._layers:
            layer.settle(*weights)


def _encoder(
    spaces: Spaces, params: NetworkParams, parts: Parts, recurrence: Recurrence | None
) -> tuple[list[Layer], int]:
    layers: list[Layer] = []
    width = spaces.observation_shape[0]
    if params.convolved(spaces):
        kernels = params.conv_layers or []
        convolutions: Convolutions
        if spaces.grid:
            convolutions = GridConvolutions(spaces.grid, width, kernels, parts)
        elif spaces.inset:
            convolutions = InsetConvolutions(spaces.inset, width, kernels, parts)
        else:
            convolutions = Convolutions(spaces.image, kernels, parts)
        # Noise is drawn for each sample, and not for each observation in one.
        own = replace(parts, dropout=0.0, noisy_std=None) if recurrence else parts
        width = params.features_dim
        layers = [convolutions, *own.dense(convolutions.outputs, width)]
    if recurrence:
        return [*layers, GRU(width, recurrence, parts)], recurrence.width
    return layers, width
