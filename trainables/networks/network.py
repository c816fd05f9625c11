"""An encoder, a body and a linear head, over one flat row of weights for each seed."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from trainables.common.data import Grid, Spaces
from trainables.networks.architecture import Architecture, BoundLayers
from trainables.networks.bodies.base import Body
from trainables.networks.config import NetworkParams
from trainables.networks.convolutions import Convolutions, GridConvolutions
from trainables.networks.extractor import Extractor
from trainables.networks.factory import LayerFactory
from trainables.networks.layers import ConcatInput, Dropout, Layer
from trainables.networks.parameters import uniform
from trainables.networks.recurrent import GRU, Recurrence


class Network(Architecture):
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
        factory = factory_for(params, body, noisy_std)
        encoder, width = build_encoder(spaces, params, factory, recurrence)
        hidden = body.widths(hidden)
        if action_layer is not None:
            for units in hidden[:action_layer]:
                encoder += factory.dense(width, units)
                width = units
            hidden, width = hidden[action_layer:], width + spaces.n_actions
        layers, width = body.build(width, hidden, factory)
        head = build_head(params, factory, width, outputs, gain=1.0)
        parts = {"encoder": encoder, "body": layers, "head": [head]}
        super().__init__(parts, recurrence.length if recurrence else 1)

    def bind(self, weights: Tensor) -> "BoundNetwork":
        encoder, body, head = self.views(weights).values()
        return BoundNetwork(encoder, body + head)


class BoundNetwork:
    """A network over views of its weights, so it follows their updates in place."""

    def __init__(self, encoder: BoundLayers, body: BoundLayers) -> None:
        self._layers, self._body_at = encoder + body, len(encoder)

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


def factory_for(params: NetworkParams, body: Body, noisy_std: float | None = None) -> LayerFactory:
    norm = params.layer_norm if body.layer_norm is None else body.layer_norm
    return LayerFactory(params.activation_fn, norm, body.dropout, params.ortho_init, noisy_std)


def build_head(
    params: NetworkParams, factory: LayerFactory, inputs: int, outputs: int, gain: float
) -> Layer:
    small = params.output_init and (uniform(params.output_init),) * 2
    return factory.linear(inputs, outputs, small or factory.initializers(inputs, gain=gain))


def build_encoder(
    spaces: Spaces,
    params: NetworkParams,
    factory: LayerFactory,
    recurrence: Recurrence | None = None,
) -> tuple[list[Layer], int]:
    layers: list[Layer] = []
    width = spaces.observation_shape[0]
    if name := params.features_extractor_class:
        extractor = Extractor(name, params.features_extractor_kwargs, spaces)
        layers, width = [extractor], extractor.outputs
    elif params.convolved(spaces):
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
