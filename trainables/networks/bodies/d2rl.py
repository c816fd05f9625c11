"""D2RL (Sinha et al. 2020): every hidden layer sees the input."""

from collections.abc import Sequence

from trainables.networks.bodies.base import Body, Built
from trainables.networks.factory import LayerFactory
from trainables.networks.layers import ConcatInput, Layer


class D2RL(Body):
    min_layers = 2

    def build(self, inputs: int, hidden: Sequence[int], factory: LayerFactory) -> Built:
        layers: list[Layer] = []
        width = inputs
        for units in hidden:
            if layers:
                layers, width = [*layers, ConcatInput()], width + inputs
            layers, width = [*layers, *factory.dense(width, units)], units
        return layers, width
