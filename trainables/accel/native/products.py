"""Dense layers and convolutions as instructions for the matrix kernels."""

import math
from collections.abc import Sequence

import torch

from trainables.accel.native.instructions import (
    Instruction,
    Matrix,
    Pointwise,
    Product,
    copying,
    reduction,
)
from trainables.accel.native.record import Call, views_in
from trainables.accel.native.views import View, temporary

# The kernel has one thread. If a trial has more, PyTorch is faster above this size. It is the
# size for one seed, which must be rounded the same alone as among others.
MIN_THREADED_MULTIPLICATIONS = 4_000_000
MIN_CONVOLUTION_THREADS = 4  # PyTorch's convolutions are slower on two threads than these on one
CHANNELS_LAST = (0, 2, 3, 1)


def bmm(call: Call) -> Sequence[Instruction] | None:
    a, b = call.arguments.values()
    return _if_supported(call, [Product(Matrix(a), Matrix(b), Matrix(call.out))])


def convolution(call: Call) -> Sequence[Instruction] | None:
    if not _is_plain(call):
        return None
    images, weight, bias = (call.arguments[name] for name in ("input", "weight", "bias"))
    maps = _by_position(call.out)
    product = Product(patches(images, call.out, call), by_filter(weight).transposed(), maps)
    if bias is not None:
        product.bias = Matrix(bias.broadcast(maps.view.shape), maps.n_rows)
    return _if_supported(call, [product])


def convolution_backward(call: Call) -> Sequence[Instruction] | None:
    """The gradient of the images is added to, so it must be zero beforehand."""
    if not _is_plain(call):
        return None
    slope, images, weight = (call.arguments[name] for name in ("grad_output", "input", "weight"))
    of_images, of_weight, of_bias = call.results
    slopes = _by_position(slope)
    lowered: list[Instruction] = []
    if of_weight is not None:
        lowered += weight_gradient(call, patches(images, slope, call), slopes)
    if of_bias is not None:
        lowered.append(reduction("reduce_sum", slopes.columns, slopes.rows, of_bias))
    if of_images is not None:
        places = patches(of_images, slope, call)
        lowered.append(Product(slopes, by_filter(weight), places, accumulate=True))
    return _if_supported(call, lowered) if slopes.is_strided() else None


def weight_gradient(call: Call, inputs: Matrix, slopes: Matrix) -> tuple[Product, Pointwise]:
    """The kernel is slow to store a transposed result, which it would do after every pass."""
    assert call.results[1] is not None
    wanted = by_filter(call.results[1]).transposed()
    made = temporary(wanted.view.shape)
    product = Product(inputs.transposed(), slopes, wanted._replace(view=made))
    return product, copying(wanted.view, made)


def _if_supported(call: Call, lowered: list[Instruction]) -> Sequence[Instruction] | None:
    if any(view.dtype != torch.float32 for view in views_in(call.results)):
        return None
    threaded = torch.get_num_threads() >= (2 if call.name == "bmm" else MIN_CONVOLUTION_THREADS)
    for product in (one for one in lowered if isinstance(one, Product)):
        large = math.prod(product.sizes) >= MIN_THREADED_MULTIPLICATIONS
        if not product.b.is_strided() or (large and threaded):
            return None
    return lowered


def _is_plain(call: Call) -> bool:
    given = call.arguments
    spaced = any(given["padding"]) or set(given["dilation"]) != {1}
    planar = len(given["weight"].shape) == 4
    return planar and not spaced and not given["transposed"] and given["groups"] == 1


def _one_batch(view: View, n_rows: int) -> Matrix:
    return Matrix(view.broadcast((1, *view.shape)), n_rows)


def _by_position(maps: View) -> Matrix:
    return _one_batch(maps.axes(CHANNELS_LAST), 3)


def by_filter(weight: View) -> Matrix:
    return _one_batch(weight.axes(CHANNELS_LAST), 1)


def patches(images: View, maps: View, call: Call) -> Matrix:
    """An im2col view: a row of pixels for each position of the filter. Nothing is copied."""
    image, channel, down, across = images.strides
    size, stride = call.arguments["weight"].shape[2:], call.arguments["stride"]
    windows = images._replace(
        shape=(maps.shape[0], *maps.shape[2:], *size, images.shape[1]),
        strides=(image, down * stride[0], across * stride[-1], down, across, channel),
    )
    return _one_batch(windows, 3)
