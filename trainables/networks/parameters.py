"""A layer's parameters, and their initializers."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from trainables.common.data import Array

Initializer = Callable[[np.random.Generator, tuple[int, ...]], Array]


class Parameter(NamedTuple):
    """One seed's parameter."""

    shape: tuple[int, ...]
    initializer: Initializer
    trained: bool = True


def uniform(spread: float, centre: float = 0.0) -> Initializer:
    return lambda generator, shape: generator.uniform(centre - spread, centre + spread, shape)


def constant(value: float) -> Initializer:
    return uniform(0.0, value)


def orthogonal(gain: float) -> Initializer:
    """Orthogonal as a matrix with a row for each entry of the first axis (Saxe et al. 2014)."""

    def initialize(generator: np.random.Generator, shape: tuple[int, ...]) -> Array:
        matrix = generator.standard_normal(shape).reshape(shape[0], -1)
        wide = matrix.shape[0] < matrix.shape[1]
        q, r = np.linalg.qr(matrix.T if wide else matrix)
        q = gain * q * np.sign(np.diag(r))
        return np.reshape(q.T if wide else q, shape)

    return initialize
