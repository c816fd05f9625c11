"""An MLP with spectral normalisation between its first and last layers (Bjorck et al. 2021)."""

from collections.abc import Sequence

from trainables.networks.bodies.base import Body, Built
from trainables.networks.factory import LayerFactory
from trainables.networks.layers import Layer, Spectral


class SpectralNorm(Body):
    first_layer: bool = False
    """Whether to normalise the first layer too. A single hidden layer always is."""

    def build(self, inputs: int, hidden: Sequence[int], factory: LayerFactory) -> Built:
        layers: list[Layer] = []
        for units in hidden:
            linear = factory.linear(inputs, units)
            if layers or self.first_layer or len(hidden) == 1:
                linear = Spectral(linear)
            layers, inputs = [*layers, linear, *factory.after_linear(units)], units
        return layers, inputs
