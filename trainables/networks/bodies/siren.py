"""SIREN (Sitzmann et al. 2020): sine activations, with an initialisation to match."""

import math
from collections.abc import Sequence

from torch import Tensor

from trainables.common.settings import Positive
from trainables.networks.bodies.base import Body, Built
from trainables.networks.factory import LayerFactory
from trainables.networks.layers import Activation, Layer
from trainables.networks.parameters import uniform


class Siren(Body):
    first_omega: Positive = 1.0
    """The paper uses 30, which suits image coordinates in [-1, 1] but few observations."""
    omega: Positive = 1.0

    def build(self, inputs: int, hidden: Sequence[int], factory: LayerFactory) -> Built:
        layers: list[Layer] = []
        for units in hidden:
            omega = self.omega if layers else self.first_omega
            spread = math.sqrt(6 / inputs) / omega if layers else 1 / inputs
            initializers = uniform(spread), uniform(1 / math.sqrt(inputs))
            linear = factory.linear(inputs, units, initializers)
            layers, inputs = [*layers, linear, *factory.after_linear(units, _sine(omega))], units
        return layers, inputs


def _sine(omega: float) -> Activation:
    return Activation(Tensor.sin if omega == 1 else lambda x: (omega * x).sin())
