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
from trainables.networks.parameters import Start, constant, orthogonal, uniform

HIDDEN_GAIN = math.sqrt(2)


@dataclass(frozen=True)
class Parts:
    activation: str = "relu"
    layer_norm: bool = False
    dropout: float = 0.0
    orthogonal: bool = False
    noisy_std: float | None = None

    def starts(
        self, inputs: int, scale: float = 1.0, gain: float = HIDDEN_GAIN
    ) -> tuple[Start, Start]:
        """Of a layer's weights and its biases. By default they are those of `torch.nn`."""
        if self.orthogonal:
            return orthogonal(gain * scale), constant(0.0)
        return uniform(scale / math.sqrt(inputs)), uniform(scale / math.sqrt(inputs))

    def linear(self, inputs: int, outputs: int, starts: tuple[Start, Start] | None = None) -> Layer:
        layer = Linear(inputs, outputs, *(starts or self.starts(inputs)))
        return layer if self.noisy_std is None else Noisy(layer, self.noisy_std)

    def finish(self, width: int, activation: Activation | None = None) -> list[Layer]:
        """What follows a hidden linear layer."""
        dropout: list[Layer] = [Dropout(width, self.dropout)] if self.dropout else []
        norm: list[Layer] = [LayerNorm(width)] if self.layer_norm else []
        return [*dropout, *norm, activation or Activation(ACTIVATIONS[self.activation])]

    def dense(self, inputs: int, outputs: int, scale: float = 1.0) -> list[Layer]:
        return [self.linear(inputs, outputs, self.starts(inputs, scale)), *self.finish(outputs)]
