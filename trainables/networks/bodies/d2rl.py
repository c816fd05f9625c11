"""D2RL (Sinha et al. 2020): every hidden layer sees the input, and the output layer does not."""

from collections.abc import Sequence

from trainables.networks.bodies.base import Built
from trainables.networks.bodies.concat import Concat
from trainables.networks.factory import LayerFactory


class D2RL(Concat):
    min_layers = 2

    def build(self, inputs: int, hidden: Sequence[int], factory: LayerFactory) -> Built:
        layers, width = super().build(inputs, hidden, factory)
        return (layers[:-1], width - inputs) if layers else (layers, width)
