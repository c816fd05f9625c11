"""An MLP whose first layer's output goes on beside the input."""

from collections.abc import Sequence

from trainables.networks.bodies.base import Body, Built, stacked
from trainables.networks.layers import Rejoin
from trainables.networks.parts import Parts


class Concat(Body):
    def build(self, inputs: int, hidden: Sequence[int], parts: Parts) -> Built:
        if not hidden:
            return [], inputs
        first = [*parts.dense(inputs, hidden[0]), Rejoin()]
        return stacked(first, hidden[0] + inputs, hidden[1:], parts)
