"""The convolutional encoder for images and grids."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from trainables.common.data import Grid
from trainables.networks.factory import LayerFactory
from trainables.networks.layers import Layer
from trainables.networks.parameters import Parameter


class Convolutions(Layer):
    """Maps `[seed, batch, height, width, channel]` to flat features, with a ReLU after each layer.

    Filters and maps have their channels last, which on a CPU is up to four times faster.
    """

    def __init__(
        self, shape: tuple[int, ...], layers: Sequence[tuple[int, int, int]], factory: LayerFactory
    ) -> None:
        channels, height, width = shape
        parameters = []
        for filters, kernel, stride in layers:
            weights, biases = factory.initializers(channels * kernel * kernel)
            parameters.append(Parameter((filters, kernel, kernel, channels), weights))
            parameters.append(Parameter((filters,), biases))
            channels = filters
            height, width = (max(0, (side - kernel) // stride + 1) for side in (height, width))
            self.extra_multiplications += height * width * math.prod(parameters[-2].shape)
        self.parameters = parameters
        self.outputs = channels * height * width
        """The number of features. It is 0 if the image is too small for these layers."""
        self._strides = [stride for _, _, stride in layers]

    def __call__(self, x: Tensor, /, *weights: Tensor) -> Tensor:
        # A CPU gains nothing from larger products, and keeps one seed's maps in its cache.
        return self.seed_by_seed(x, *weights) if x.is_cpu else self.as_groups(x, *weights)

    def seed_by_seed(self, x: Tensor, *weights: Tensor) -> Tensor:
        seeds = zip(x.unbind(), *(w.unbind() for w in weights), strict=True)
        return torch.stack([self._convolve(images, own, 1).flatten(1) for images, *own in seeds])

    def as_groups(self, x: Tensor, *weights: Tensor) -> Tensor:
        """One grouped convolution for each layer, however many seeds there are."""
        side_by_side = x.movedim(0, 3).flatten(3)
        maps = self._convolve(side_by_side, [w.flatten(0, 1) for w in weights], len(x))
        return torch.unflatten(maps, 3, (len(x), -1)).movedim(3, 0).flatten(2)

    def _convolve(self, images: Tensor, weights: Sequence[Tensor], groups: int) -> Tensor:
        maps = images.permute(0, 3, 1, 2)
        for kernel, bias, stride in zip(weights[::2], weights[1::2], self._strides, strict=True):
            if kernel.shape[1] == 1:  # strided, oneDNN's 1x1 backward writes out of bounds
                maps, stride = maps[:, :, ::stride, ::stride], 1
            maps = F.conv2d(maps, kernel.permute(0, 3, 1, 2), bias, stride, groups=groups).relu_()
        return maps.permute(0, 2, 3, 1)


class GridConvolutions(Convolutions):
    """Convolves a grid within a vector of `size`, and appends the vector's other values."""

    def __init__(
        self, grid: Grid, size: int, layers: Sequence[tuple[int, int, int]], factory: LayerFactory
    ) -> None:
        super().__init__(grid.image, layers, factory)
        cells = math.prod(grid.image)
        self._axes, self._sizes = grid[1:], [grid.start, cells, size - grid.start - cells]
        self.outputs += size - cells

    def __call__(self, x: Tensor, /, *weights: Tensor) -> Tensor:
        before, cells, after = x.split_with_sizes(self._sizes, -1)
        image = torch.unflatten(cells, 2, self._axes).movedim(2, 4).flatten(4).contiguous()
        rest = [part for part in (before, after) if part.shape[-1]]
        return torch.cat([super().__call__(image, *weights), *rest], -1)
