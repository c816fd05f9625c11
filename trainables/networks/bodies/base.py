"""What every family of hidden layers has."""

from collections.abc import Sequence
from typing import ClassVar

from trainables.common.settings import BelowOne, Count, Settings
from trainables.networks.layers import Layer
from trainables.networks.parts import Parts

Built = tuple[list[Layer], int]
"""Layers, and the width of what they give."""


class Body(Settings):
    least_layers: ClassVar[int] = 1
    """With fewer hidden layers, the family makes no difference."""

    name: str
    first_width: Count | None = None
    dropout: BelowOne = 0.0
    layer_norm: bool | None = None
    """None follows `params.layer_norm`."""

    def widths(self, hidden: Sequence[int]) -> list[int]:
        return list(hidden) if self.first_width is None else [self.first_width, *hidden[1:]]

    def build(self, inputs: int, hidden: Sequence[int], parts: Parts) -> Built:
        raise NotImplementedError


def stacked(layers: list[Layer], width: int, hidden: Sequence[int], parts: Parts) -> Built:
    """`layers`, which give `width` numbers, and then a dense layer for each of `hidden`."""
    for units in hidden:
        layers, width = [*layers, *parts.dense(width, units)], units
    return layers, width
