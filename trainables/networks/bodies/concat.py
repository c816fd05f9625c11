"""An MLP in which every hidden layer's output goes on beside the input, to the head too."""

from collections.abc import Sequence

from trainables.networks.bodies.base import Body, Built
from trainables.networks.layers import Layer, Rejoin
from trainables.networks.parts import Parts


class Concat(Body):
    def build(self, inputs: int, hidden: Sequence[int], parts: Parts) -> Built:
        layers: list[Layer] = []
        width = inputs
        for units in hidden:
            layers, width = [*layers, *parts.dense(width, units), Rejoin()], units + inputs
        return layers, width
