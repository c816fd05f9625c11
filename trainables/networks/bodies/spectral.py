"""An MLP with spectral normalisation between its first and last layers (Bjorck et al. 2021)."""

from collections.abc import Sequence

from trainables.networks.bodies.base import Body, Built
from trainables.networks.layers import Layer, Spectral
from trainables.networks.parts import Parts


class SpectralNorm(Body):
    first_layer: bool = False
    """The only hidden layer is normalised in any case."""

    def build(self, inputs: int, hidden: Sequence[int], parts: Parts) -> Built:
        layers: list[Layer] = []
        for units in hidden:
            linear = parts.linear(inputs, units)
            if layers or self.first_layer or len(hidden) == 1:
                linear = Spectral(linear)
            layers, inputs = [*layers, linear, *parts.finish(units)], units
        return layers, inputs
