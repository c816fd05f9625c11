"""SIREN (Sitzmann et al. 2020): sines for activations, and weights that start to suit them."""

import math
from collections.abc import Sequence

from torch import Tensor

from trainables.common.settings import Positive
from trainables.networks.bodies.base import Body, Built
from trainables.networks.layers import Activation, Layer
from trainables.networks.parameters import uniform
from trainables.networks.parts import Parts


class Siren(Body):
    first_omega: Positive = 1.0
    """The paper's 30 suits images whose coordinates lie in [-1, 1], and few observations."""
    omega: Positive = 1.0

    def build(self, inputs: int, hidden: Sequence[int], parts: Parts) -> Built:
        layers: list[Layer] = []
        for units in hidden:
            omega = self.omega if layers else self.first_omega
            spread = math.sqrt(6 / inputs) / omega if layers else 1 / inputs
            linear = parts.linear(inputs, units, (uniform(spread), uniform(1 / math.sqrt(inputs))))
            layers, inputs = [*layers, linear, *parts.finish(units, _sine(omega))], units
        return layers, inputs


def _sine(omega: float) -> Activation:
    return Activation(Tensor.sin if omega == 1 else lambda x: (omega * x).sin())
