"""Chooses the matrix kernel's method and tile depth for a product.

The number of batches plays no part, so a seed is rounded the same alone as among others.
"""

from dataclasses import replace

from trainables.accel.native.instructions import Method, Product

MAX_ROWS_IN_PLACE = 12  # with more rows, packing `b` is faster
MAX_DOT_COLUMNS = 3
DEPTH = 512
PACKED = 32768  # floats of `b` at a time. kernels/product.h has room for these and for padding


def tiled(product: Product, lanes: int) -> Product:
    """Returns the faster of the product and its transpose, with its method and depth set."""
    flipped = replace(
        product,
        a=product.b.transposed(),
        b=product.a.transposed(),
        c=product.c.transposed(),
        bias=product.bias and product.bias.transposed(),
    )
    options = [_planned(option, lanes) for option in (product, flipped) if option.b.is_strided()]
    return min(options, key=lambda option: _cycles(option, lanes))


def _planned(product: Product, lanes: int) -> Product:
    height, shared, width = _sizes(product)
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


def _cycles(product: Product, lanes: int) -> float:
    """Estimates the cycles to multiply, to pack `b`, and to store `c` after each pass."""
    height, shared, width = _sizes(product)
    if product.method == Method.DOT_PRODUCTS:
        return width * (shared + height * (shared / lanes + 8))
    packing = 1 / lanes if product.b.columns.stride() == 1 else 0.5
    storing = 1 / lanes if product.c.columns.run() >= lanes else 6
    return (
        height * shared * max(1, -(-width // lanes) / 2)
        + shared * width * (packing if width >= lanes else 2)
        + height * width * storing * shared / product.depth
    )


def _sizes(product: Product) -> tuple[int, int, int]:
    return product.c.rows.numel, product.b.rows.numel, product.c.columns.numel
