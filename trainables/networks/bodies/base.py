"""The base class of the families of hidden layers."""

from collections.abc import Sequence
from typing import ClassVar

from trainables.common.settings import BelowOne, Count, Settings
from trainables.networks.factory import LayerFactory
from trainables.networks.layers import Layer

Built = tuple[list[Layer], int]
"""Layers, and the width of their output."""


class Body(Settings):
    min_layers: ClassVar[int] = 1
    """With fewer hidden layers, the family makes no difference."""

    name: str
    first_width: Count | None = None
    dropout: BelowOne = 0.0
    layer_norm: bool | None = None
    """None follows `params.layer_norm`."""

    def widths(self, hidden: Sequence[int]) -> list[int]:
        return list(hidden) if self.first_width is None else [self.first_width, *hidden[1:]]

    def build(self, inputs: int, hidden: Sequence[int], factory: LayerFactory) -> Built:
        raise NotImplementedError


def stacked(layers: list[Layer], width: int, hidden: Sequence[int], factory: LayerFactory) -> Built:
    """Appends a dense layer for each of `hidden` to `layers`, whose output has `width` values."""
    for units in hidden:
        layers, width = [*layers, *factory.dense(width, units)], units
    return layers, width
