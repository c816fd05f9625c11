"""Lowers a stack of convolutions onto `kernels/stack.h`, which computes a shared patch once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import torch

from trainables.accel.native import products
from trainables.accel.native.instructions import (
    Instruction,
    Linker,
    Matrix,
    Method,
    Product,
    Unfused,
    copying,
)
from trainables.accel.native.record import Call
from trainables.accel.native.stacks import Layer, find_stacks
from trainables.accel.native.tiling import DEPTH, PACKED, SPAN, in_tiles, tiled
from trainables.accel.native.views import View, constant, temporary

WORD = 32  # as in kernels/stack.h
MIN_IMAGES = 4
CACHE_LINE = 16  # floats

Lowered = dict[int, Sequence[Instruction]]
"""The instructions for some calls, by the `id` of each."""


@dataclass(frozen=True)
class Maps:
    """A layer's results or their slopes, with a row for each distinct patch."""

    starts: View
    count: View
    rows: View
    data: View

    @property
    def views(self) -> list[View]:
        return [self.starts, self.count, self.rows, self.data]

    def fields(self) -> list[int]:
        return [*(view.address for view in self.views), self.data.shape[-1]]

    def for_slopes(self) -> "Maps":
        return replace(self, data=temporary(self.data.shape))


def lower_stacks(calls: Sequence[Call], lanes: int) -> Lowered:
    lowered: Lowered = {}
    for stack in find_stacks(calls):
        images = stack[0].images
        if images.shape[0] >= MIN_IMAGES and _span(images) >= lanes:
            lowered |= _lower_stack(stack, lanes)
    return lowered


def _lower_stack(stack: list[Layer], lanes: int) -> Lowered:
    first, top = stack[0], stack[-1]
    finding, changed = _find_changes(first.images)
    listing, changed, made = _list_patches(first, first.images, changed)
    forward, maps = [[finding, listing, _first_product(first, made, lanes)]], [made]
    for layer in stack[1:]:
        listing, changed, made = _list_patches(layer, maps[-1].rows, changed)
        forward.append([listing, _convolve(layer, maps[-1], made, lanes)])
        maps.append(made)
    forward[-1].append(_at_top("expand_maps", made, top.relu.out))

    lowered: Lowered = {id(call): [] for layer in stack for call in layer.calls}
    lowered |= {id(layer.relu): own for layer, own in zip(stack, forward, strict=True)}
    return lowered | _lower_backward(stack, maps, lanes)


def _lower_backward(stack: list[Layer], maps: list[Maps], lanes: int) -> Lowered:
    backward = [layer.backward for layer in stack if layer.backward]
    if not backward:
        return {}
    slopes, calls = [one.for_slopes() for one in maps], [one.convolution for one in backward]
    steps: list[list[Instruction]] = [_first_gradient(calls[0], slopes[0])]
    for call, below, pair in zip(calls[1:], maps, pairwise(slopes), strict=False):
        steps.append(_convolve_backward(call, below, *pair, lanes))
    lowered: Lowered = {
        id(call): [_gate(own, results, call.results[2]), *step]
        for call, own, results, step in zip(calls, slopes, maps, steps, strict=True)
    }
    given = backward[-1].gate.arguments["grad_output"].axes(products.CHANNELS_LAST)
    whole = given if given.stride() == 1 else temporary(given.shape)
    before = [] if whole is given else [copying(whole, given)]
    lowered[id(backward[-1].gate)] = [*before, _at_top("merge_slopes", slopes[-1], whole)]
    return lowered


def _find_changes(images: View) -> tuple[Unfused, View]:
    count, size = images.shape[0], _span(images)
    usual, changed = temporary((size,), torch.int32), _changes(count, size)
    sizes = [count, images.strides[0], size]

    def fields(_: Linker) -> list[int]:
        return [images.address, *sizes, usual.address, changed.address]

    return Unfused("find_changes", [images], [usual, changed], fields), changed


def _list_patches(layer: Layer, source: View, below: View) -> tuple[Unfused, View, Maps]:
    """`source` is the images, or the rows of the layer below as images of one channel."""
    count, filters, height, width = layer.relu.out.shape
    patches = products.patches(source, layer.relu.out, layer.convolution).view
    corners, window = patches.axes([2, 3]), patches.axes([4, 5, 6])
    window = window.axes(sorted(range(3), key=lambda axis: -window.strides[axis]))
    changed, shared = _changes(count, height * width), temporary((height * width,), torch.int32)
    maps = Maps(
        starts=temporary((count * height * width,), torch.int64),
        count=temporary((1,), torch.int64),
        rows=temporary((count, 1, height, width), torch.int32),
        data=temporary((1, count * height * width, filters)),
    )
    made = [changed, shared, maps.rows, maps.starts, maps.count]

    def fields(link: Linker) -> list[int]:
        axes = link.axis(corners) + link.axis(window)
        addresses = [view.address for view in (below, *made)]
        return [count, source.strides[0], below.shape[1], *axes, *addresses]

    return Unfused("list_patches", [below], made, fields), changed, maps


def _first_product(layer: Layer, maps: Maps, lanes: int) -> Unfused:
    patches = products.patches(layer.images, layer.relu.out, layer.convolution)
    return _listed(in_tiles(_forward(layer.convolution, patches, maps.data), lanes), maps, False)


def _first_gradient(call: Call, slopes: Maps) -> list[Instruction]:
    patches = products.patches(call.arguments["input"], call.arguments["grad_output"], call)
    product, transposing = products.weight_gradient(call, patches, Matrix(slopes.data))
    return [
        _listed(replace(product, method=Method.PACKING, depth=DEPTH), slopes, True),
        transposing,
    ]


def _listed(product: Product, maps: Maps, as_columns: bool) -> Unfused:
    def fields(link: Linker) -> list[int]:
        return [maps.starts.address, maps.count.address, as_columns, *product.fields(link)]

    reads = [*product.reads(), maps.starts, maps.count]
    return Unfused("listed_product", reads, product.writes(), fields, product.multiplications)


def _forward(call: Call, patches: Matrix, results: View) -> Product:
    weight, bias = products.by_filter(call.arguments["weight"]), call.arguments["bias"]
    bias = bias and Matrix(bias.broadcast(results.shape))
    return Product(patches, weight.transposed(), Matrix(results), bias=bias, relu=True)


def _convolve(layer: Layer, below: Maps, above: Maps, lanes: int) -> Unfused:
    patches, results = _chunk(layer.convolution, above)
    product = tiled(_forward(layer.convolution, Matrix(patches), results), lanes, [patches.buffer])
    return _in_chunks(layer.convolution, below, above, patches, results, [product])


def _convolve_backward(
    call: Call, below: Maps, slopes_below: Maps, slopes: Maps, lanes: int
) -> list[Instruction]:
    patches, chunk = _chunk(call, slopes)
    weight, of_weight = call.arguments["weight"], call.results[1]
    assert of_weight is not None
    both = (
        Product(Matrix(chunk).transposed(), Matrix(patches), products.by_filter(of_weight), True),
        Product(Matrix(chunk), products.by_filter(weight), Matrix(patches)),
    )
    planned = [tiled(product, lanes, [chunk.buffer]) for product in both]
    adding = _in_chunks(call, below, slopes, patches, chunk, planned, slopes_below.data)
    return [copying(of_weight, constant(0).broadcast(of_weight.shape)), adding]


def _chunk(call: Call, maps: Maps) -> tuple[View, View]:
    """Room for some patches, and their results. An odd pitch spreads them over the cache's sets."""
    _, most, filters = maps.data.shape
    size = call.arguments["weight"].numel // filters
    spans = min(PACKED // size, most // 16, 4 * SPAN) // SPAN  # the last chunk is partly wasted
    count = min(most, SPAN * max(spans, 1))
    pitch = (-(-size // CACHE_LINE) | 1) * CACHE_LINE
    return temporary((1, count, pitch)).narrow(2, 0, size), temporary((1, count, filters))


def _in_chunks(
    call: Call,
    below: Maps,
    above: Maps,
    patches: View,
    results: View,
    each: list[Product],
    slopes_below: View | None = None,
) -> Unfused:
    height, width = call.arguments["weight"].shape[2:]
    window = below.rows.narrow(2, 0, height).narrow(3, 0, width).axes([2, 3])

    def fields(link: Linker) -> list[int]:
        chunk = [patches.shape[1], patches.strides[1], patches.address, results.address]
        backward = [link.instruction(each[1]), slopes_below.address] if slopes_below else [0, 0]
        last = [link.instruction(each[0]), *backward]
        return [*below.fields(), *above.fields(), *link.axis(window), *chunk, *last]

    reads = [*below.views, *above.views, *(view for one in each for view in one.reads())]
    writes = [slopes_below or above.data, *(view for one in each for view in one.writes())]
    work = len(each) * above.data.numel * patches.shape[2]
    return Unfused("convolve_backward" if slopes_below else "convolve", reads, writes, fields, work)


def _gate(slopes: Maps, results: Maps, of_bias: View | None) -> Unfused:
    total = of_bias or temporary(slopes.data.shape[-1:])

    def fields(_: Linker) -> list[int]:
        return [*slopes.fields(), results.data.address, total.address]

    return Unfused("gate_slopes", [*slopes.views, results.data], [slopes.data, total], fields)


def _at_top(kernel: str, maps: Maps, whole: View) -> Unfused:
    written = whole if kernel == "expand_maps" else maps.data

    def fields(_: Linker) -> list[int]:
        return [*maps.fields(), whole.address, maps.rows.numel]

    return Unfused(kernel, [*maps.views, whole], [written], fields)


def _changes(images: int, size: int) -> View:
    """A bit for each image. The kernel reads up to a word's worth of entries past the end."""
    words = -(-images // WORD)
    return temporary((words * size + WORD,), torch.int32)._replace(
        shape=(words, size), strides=(size, 1)
    )


def _span(images: View) -> int:
    """From the first of an image's values in memory to its last."""
    pairs = zip(images.shape[1:], images.strides[1:], strict=True)
    return 1 + sum((size - 1) * stride for size, stride in pairs)
