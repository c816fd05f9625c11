"""Makes layers with the options that hold for a whole network."""

import math
from dataclasses import dataclass

from trainables.networks.layers import (
    ACTIVATIONS,
    Activation,
    Dropout,
    Layer,
    LayerNorm,
    Linear,
    Noisy,
)
from trainables.networks.parameters import Initializer, constant, orthogonal, uniform

HIDDEN_GAIN = math.sqrt(2)
Initializers = tuple[Initializer, Initializer]


@dataclass(frozen=True)
class LayerFactory:
    activation: str = "relu"
    layer_norm: bool = False
    dropout: float = 0.0
    orthogonal: bool = False
    noisy_std: float | None = None

    def initializers(
        self, inputs: int, scale: float = 1.0, gain: float = HIDDEN_GAIN
    ) -> Initializers:
        """The initializers of a layer's weights and biases. By default they match `torch.nn`."""
        if self.orthogonal:
            return orthogonal(gain * scale), constant(0.0)
        return uniform(scale / math.sqrt(inputs)), uniform(scale / math.sqrt(inputs))

    def linear(self, inputs: int, outputs: int, initializers: Initializers | None = None) -> Layer:
        layer = Linear(inputs, outputs, *(initializers or self.initializers(inputs)))
        return layer if self.noisy_std is None else Noisy(layer, self.noisy_std)

    def after_linear(self, width: int, activation: Activation | None = None) -> list[Layer]:
        """The dropout, normalisation and activation that follow a hidden linear layer."""
        dropout: list[Layer] = [Dropout(width, self.dropout)] if self.dropout else []
        norm: list[Layer] = [LayerNorm(width)] if self.layer_norm else []
        return [*dropout, *norm, activation or Activation(ACTIVATIONS[self.activation])]

    def dense(self, inputs: int, outputs: int, scale: float = 1.0) -> list[Layer]:
        linear = self.linear(inputs, outputs, self.initializers(inputs, scale))
        return [linear, *self.after_linear(outputs)]
