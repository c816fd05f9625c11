"""Layers whose weights lie in one flat row for each seed."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from trainables.networks.convolutions import Convolutions
from trainables.networks.extractor import Extractor
from trainables.networks.layers import Layer, Spectral

INITIAL_POWER_ITERATIONS = 15
BoundLayers = list[tuple[Layer, list[Tensor]]]
"""Layers, each with views of its weights."""


class Architecture:
    """Named parts, without weights. Those are `[seed, size]`, for one optimiser pass."""

    def __init__(self, parts: dict[str, list[Layer]], sequence_length: int = 1) -> None:
        self.parts = parts
        self.layers = [layer for part in parts.values() for layer in part]
        self.parameters = [p for layer in self.layers for p in layer.parameters]
        self.sizes = [math.prod(parameter.shape) for parameter in self.parameters]
        self.size = sum(self.sizes)
        self.noise = sum(layer.noise for layer in self.layers)
        self.has_buffers = any(isinstance(layer, Spectral) for layer in self.layers)
        self.extractors = [layer for layer in self.layers if isinstance(layer, Extractor)]
        self.sequence_length = sequence_length
        """The number of observations in one sample."""

    @property
    def multiplications(self) -> int:
        """An estimate for one sample's forward pass."""
        encoders = (layer for layer in self.layers if isinstance(layer, Convolutions | Extractor))
        per_image = sum(layer.extra_multiplications for layer in encoders)
        extra = sum(layer.extra_multiplications for layer in self.layers)
        return self.size + extra + (self.sequence_length - 1) * per_image

    @property
    def activations(self) -> int:
        """An estimate of the values that one sample keeps for the backward pass."""
        biases = sum(p.shape[-1] for p in self.parameters if p.shape[:1] == (1,))
        return self.sequence_length * (biases + sum(one.activations for one in self.extractors))

    def initial_weights(self, generators: Sequence[np.random.Generator]) -> Tensor:
        """One row of weights from each generator."""
        rows = []
        for generator in generators:
            values = [v.ravel() for layer in self.layers for v in layer.initial_values(generator)]
            rows.append(torch.tensor(np.concatenate(values)[None], dtype=torch.float32))
            for _ in range(INITIAL_POWER_ITERATIONS * self.has_buffers):
                self.update_buffers(rows[-1])
        return torch.cat(rows)

    def trained_mask(self) -> Tensor:
        """A row with 1 for each weight that is trained, and 0 for the others."""
        trained = np.array([p.trained for p in self.parameters], np.float32)
        return torch.from_numpy(trained.repeat(self.sizes))

    def views(self, weights: Tensor) -> dict[str, BoundLayers]:
        pieces = zip(weights.split_with_sizes(self.sizes, 1), self.parameters, strict=True)
        views = (piece.view(-1, *parameter.shape) for piece, parameter in pieces)
        return {
            name: [(layer, [next(views) for _ in layer.parameters]) for layer in part]
            for name, part in self.parts.items()
        }

    def update_buffers(self, weights: Tensor) -> None:
        """Must be called after each change of the weights."""
        for part in self.views(weights).values():
            for layer, own in part:
                layer.update_buffers(*own)
