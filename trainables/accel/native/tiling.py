"""Chooses the kernel, its method and its tile depth for each product.

The number of batches plays no part, so a seed is rounded the same alone as among others.
"""

from collections.abc import Container, Iterator
from dataclasses import replace

from trainables.accel.native.instructions import (
    MAX_ROWS_IN_PLACE,
    Instruction,
    Method,
    Pointwise,
    Product,
    Unfused,
)
from trainables.accel.native.views import Buffer

MAX_DOT_COLUMNS = 4
DEPTH = 512
PACKED = 32768  # floats of `b` at a time. kernels/product.h has room for these and for padding
SPAN, MAX_VECTORS = 64, 12  # as in kernels/sparse.h
DENSITY = 0.45  # the share of a ReLU's results that are not zero. It begins at half, and falls


def planned(program: list[Instruction], lanes: int) -> list[Instruction]:
    sparse: set[Buffer] = set()
    result: list[Instruction] = []
    for one in program:
        result.append(tiled(one, lanes, sparse) if isinstance(one, Product) else one)
        if isinstance(one, Product) and (one.relu or one.gate):
            sparse.add(one.c.view.buffer)
        if isinstance(one, Unfused) and one.kernel == "expand_maps":
            sparse.add(one.outputs[0].buffer)
        for step in one.steps if isinstance(one, Pointwise) else ():
            passes_on = step.formula in ("clone", "mul") and step.inputs[0].buffer in sparse
            if passes_on or step.formula in ("relu", "threshold_backward"):
                sparse.add(step.out.buffer)
            else:
                sparse.discard(step.out.buffer)
    return result


def tiled(product: Product, lanes: int, sparse: Container[Buffer] = ()) -> Product:
    """The fastest way to the product or its transpose. `sparse` buffers hold many zeros."""
    flipped = replace(
        product,
        a=product.b.transposed(),
        b=product.a.transposed(),
        c=product.c.transposed(),
        bias=product.bias and product.bias.transposed(),
    )
    sides = [side for side in (product, flipped) if side.b.is_strided()]
    options = [option for side in sides for option in _options(side, lanes, sparse)]
    return min(options, key=lambda option: _cycles(option, lanes))


def in_tiles(product: Product, lanes: int) -> Product:
    height, shared, width = product.sizes
    by_rows = product.b.columns.stride() == 1
    method, limit = Method.PACKING, DEPTH
    if width <= MAX_DOT_COLUMNS and shared >= 2 * lanes and product.a.columns.stride() == 1:
        method, limit = Method.DOT_PRODUCTS, PACKED
    elif by_rows and height <= MAX_ROWS_IN_PLACE:
        method, limit = Method.IN_PLACE, 64 if shared * width > 4 * PACKED else DEPTH
    elif by_rows and height <= 64:  # the time goes to reading `b`, so take its rows whole
        limit = min(DEPTH, max(64, PACKED // width))
    passes = -(-shared // limit)
    return replace(product, method=method, depth=-(-shared // passes))


def _options(product: Product, lanes: int, sparse: Container[Buffer]) -> Iterator[Product]:
    yield in_tiles(product, lanes)
    a, c, bias = product.a, product.c, product.bias
    plain_bias = not bias or (bias.columns.stride() == 1 and not bias.rows.offsets().any())
    wide = c.columns.numel >= lanes and c.columns.stride() == 1
    if wide and plain_bias and a.is_strided() and c.is_strided():
        yield replace(product, method=Method.ROW_BY_ROW)
        if a.view.buffer in sparse:
            yield replace(product, method=Method.SKIPPING_ZEROS)


def _cycles(product: Product, lanes: int) -> float:
    """Estimates the cycles to multiply, to copy `a` and `b`, and to store `c` after each pass."""
    height, shared, width = product.sizes
    if product.method == Method.DOT_PRODUCTS:
        return width * (shared + height * (shared / lanes / 2 + 8))
    vectors = -(-width // lanes)
    packing = 1 / lanes if product.b.columns.stride() == 1 else 0.25
    if product.kernel == "product":
        storing = 4 / lanes if product.c.columns.run() >= lanes else 6
        return (
            height * shared * max(1, vectors / 2)
            + shared
            * width
            * (2 if width < lanes else packing * (product.method == Method.PACKING))
            + height * width * storing * shared / product.depth
        )
    panels, spans = -(-vectors // MAX_VECTORS), -(-shared // SPAN)
    terms, masking = shared * 1.0, 0
    if product.method == Method.SKIPPING_ZEROS:
        terms, masking = shared * DENSITY, 12 * spans if shared >= SPAN / 2 else 2 * shared
    copying = 0 if product.a.columns.stride() == 1 else shared * (0.25 if height >= 4 else 2)
    row = terms * max(4.5 * panels, vectors / 2 + 1.4 * panels) + spans * (vectors + 8 * panels)
    return height * (row + masking + copying) + shared * width * packing * product.copies_b
