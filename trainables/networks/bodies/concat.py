"""An MLP that concatenates the input to every hidden layer's output, including the last."""

from collections.abc import Sequence

from trainables.networks.bodies.base import Body, Built
from trainables.networks.factory import LayerFactory
from trainables.networks.layers import ConcatInput, Layer


class Concat(Body):
    def build(self, inputs: int, hidden: Sequence[int], factory: LayerFactory) -> Built:
        layers: list[Layer] = []
        width = inputs
        for units in hidden:
            layers, width = [*layers, *factory.dense(width, units), ConcatInput()], units + inputs
        return layers, width
