"""Dense layers, one after another."""

from collections.abc import Sequence

from trainables.common.settings import Positive
from trainables.networks.bodies.base import Body, Built, stacked
from trainables.networks.factory import LayerFactory


class MLP(Body):
    init_scale: Positive = 1.0

    def build(self, inputs: int, hidden: Sequence[int], factory: LayerFactory) -> Built:
        if not hidden:
            return [], inputs
        first = factory.dense(inputs, hidden[0], self.init_scale)
        return stacked(first, hidden[0], hidden[1:], factory)
