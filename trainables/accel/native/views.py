"""Tensors without their values: a piece of memory, and the layout of elements within it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch

from trainables.common.data import Array


@dataclass(eq=False)
class Buffer:
    size: int
    temporary: bool
    """Whether the recorded function made it, so that nothing outside can read it."""
    storage: torch.UntypedStorage | None = None
    """A temporary has none until the program allocates it."""


class View(NamedTuple):
    buffer: Buffer
    dtype: torch.dtype
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @property
    def address(self) -> int:
        assert self.buffer.storage is not None
        return self.buffer.storage.data_ptr() + self.offset * self.dtype.itemsize

    @property
    def numel(self) -> int:
        return math.prod(self.shape)

    def tensor(self) -> torch.Tensor:
        assert self.buffer.storage is not None
        empty = torch.empty(0, dtype=self.dtype)
        return empty.set_(self.buffer.storage, self.offset, self.shape, self.strides)

    def axes(self, order: Iterable[int]) -> "View":
        """A view of only these axes, in this order."""
        order = list(order)
        return self._replace(
            shape=tuple(self.shape[axis] for axis in order),
            strides=tuple(self.strides[axis] for axis in order),
        )

    def broadcast(self, shape: tuple[int, ...]) -> "View":
        own = (s if size > 1 else 0 for size, s in zip(self.shape, self.strides, strict=True))
        return self._replace(shape=shape, strides=(*[0] * (len(shape) - len(self.shape)), *own))

    def narrow(self, axis: int, start: int, length: int) -> "View":
        shape = list(self.shape)
        shape[axis] = length
        return self._replace(offset=self.offset + start * self.strides[axis], shape=tuple(shape))

    def squeezed(self) -> "View":
        return self.axes(axis for axis, size in enumerate(self.shape) if size != 1)

    def stride(self) -> int | None:
        """The step from each element to the next, if it is always the same."""
        (flat,) = merged([self])
        return None if len(flat.shape) > 1 else (*flat.strides, 1)[0]

    def offsets(self) -> Array:
        """Every element's offset from the first, in row-major order."""
        offsets = np.zeros(1, np.int64)
        for size, stride in zip(self.shape, self.strides, strict=True):
            offsets = np.add.outer(offsets, np.arange(size) * stride).ravel()
        return offsets

    def run(self) -> int:
        """How many elements in a row are adjacent in memory."""
        (flat,) = merged([self])
        return flat.shape[-1] if flat.strides[-1:] == (1,) else 1


def temporary(shape: tuple[int, ...], dtype: torch.dtype = torch.float32) -> View:
    """A new, contiguous temporary."""
    strides = tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    return View(Buffer(dtype.itemsize * math.prod(shape), temporary=True), dtype, 0, shape, strides)


def constant(value: float) -> View:
    return _constant(repr(float(value)))


@lru_cache(maxsize=256)
def _constant(text: str) -> View:
    """The cache is keyed by text, because 0.0 equals -0.0."""
    storage = torch.tensor(float(text), dtype=torch.float32).untyped_storage()
    return View(Buffer(4, temporary=False, storage=storage), torch.float32, 0, (), ())


def merged(views: Sequence[View]) -> list[View]:
    """Merges adjacent axes of same-shaped views, wherever all of their layouts allow it."""
    sizes: list[int] = []
    strides: list[list[int]] = []
    for axis, size in enumerate(views[0].shape):
        if size == 1:
            continue
        own = [view.strides[axis] for view in views]
        if sizes and strides[-1] == [stride * size for stride in own]:
            size *= sizes.pop()
            strides.pop()
        sizes.append(size)
        strides.append(own)
    return [
        view._replace(shape=tuple(sizes), strides=tuple(row[i] for row in strides))
        for i, view in enumerate(views)
    ]
