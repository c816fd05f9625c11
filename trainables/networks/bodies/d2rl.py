"""D2RL (Sinha et al. 2020): every hidden layer sees the input."""

from collections.abc import Sequence

from trainables.networks.bodies.base import Body, Built
from trainables.networks.layers import Layer, Rejoin
from trainables.networks.parts import Parts


class D2RL(Body):
    least_layers = 2

    def build(self, inputs: int, hidden: Sequence[int], parts: Parts) -> Built:
        layers: list[Layer] = []
        width = inputs
        for units in hidden:
            if layers:
                layers, width = [*layers, Rejoin()], width + inputs
            layers, width = [*layers, *parts.dense(width, units)], units
        return layers, width
