"""A program's instructions. `fields` gives the words of the matching struct in `kernels/`."""

import ctypes
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
import torch

from trainables.accel.native.record import Call, views_in
from trainables.accel.native.views import Buffer, View, merged
from trainables.common.data import Array

MAX_OPERANDS, MAX_AXES, MAX_INPUTS = 24, 6, 4
TYPES = {torch.float32: 0, torch.uint8: 1, torch.bool: 1, torch.int64: 2}
MAX_ROWS_IN_PLACE = 12  # of a product. With more, packing `b` is faster
MAX_ROWS_IN_CACHE = 32  # the same, for a `b` that was just made
MIN_ROW_LENGTH = 8  # for shorter rows, it is faster to stride along a longer axis


class Linker:
    """Finds the addresses of kernels, and keeps alive the arrays that instructions point to."""

    def __init__(self, library: ctypes.CDLL) -> None:
        self._library = library
        self._arrays: list[Array] = []

    def function(self, name: str) -> int:
        return ctypes.c_void_p.from_buffer(getattr(self._library, name)).value or 0

    def array(self, words: Any) -> int:
        self._arrays.append(np.array(words, np.int64))
        return self._arrays[-1].ctypes.data

    def instruction(self, one: "Pointwise | Product | Unfused") -> int:
        return self.array([self.function(one.kernel), *one.fields(self)])

    def axis(self, view: View) -> list[int]:
        return [view.numel, view.run(), self.array(view.offsets())]


class Step(NamedTuple):
    formula: str
    out: View
    inputs: list[View]
    updated: int = 0
    """How many of the first inputs it also overwrites."""

    @property
    def outputs(self) -> list[View]:
        return [self.out, *self.inputs[: self.updated]]


@dataclass
class Pointwise:
    """A chain of elementwise formulas over views of one shape."""

    steps: list[Step]
    internal: set[Buffer] = field(default_factory=set)
    """Buffers that only these steps use, and that therefore need no memory."""
    joins: bool = False
    """Whether it copies one input of a `cat` or `stack` into the result."""
    kernel = "pointwise"

    def operands(self) -> list[View]:
        return list(dict.fromkeys(v for step in self.steps for v in (step.out, *step.inputs)))

    def reads(self) -> list[View]:
        return [v for step in self.steps for v in step.inputs if v.buffer not in self.internal]

    def writes(self) -> list[View]:
        return [v for step in self.steps for v in step.outputs if v.buffer not in self.internal]

    def fields(self, link: Linker) -> list[int]:
        operands, steps = self.operands(), []
        loaded: set[View] = set()
        stored: set[View] = set()
        for step in self.steps:
            loaded |= set(step.inputs) - stored
            stored.update(step.outputs)
            spare_inputs = [step.out] * (MAX_INPUTS - len(step.inputs))
            named = [operands.index(view) for view in (step.out, *step.inputs, *spare_inputs)]
            steps.append([link.function(f"formula_{step.formula}"), link.array(named)])

        in_memory = [view for view in operands if view.buffer not in self.internal]
        layouts = dict(zip(in_memory, _innermost_first(in_memory, self.steps[-1].out), strict=True))
        sizes = layouts[in_memory[0]].shape
        spare = MAX_AXES - len(sizes)
        table = [[0] * (4 + MAX_AXES)] * len(operands)
        for view, layout in layouts.items():
            strides = [stride * view.dtype.itemsize for stride in layout.strides] + [0] * spare
            head = [view.address, TYPES[view.dtype], view in loaded, view in stored]
            table[operands.index(view)] = head + strides
        return [*sizes, *[1] * spare, len(table), link.array(table), len(steps), link.array(steps)]


def copying(out: View, source: View) -> Pointwise:
    return Pointwise([Step("clone", out.squeezed(), [source.squeezed()])])


def _innermost_first(views: Sequence[View], leader: View) -> list[View]:
    order = sorted(range(len(leader.shape)), key=lambda axis: -leader.strides[axis])
    views = merged([view.axes(order) for view in views])
    sizes = views[0].shape
    order = list(reversed(range(len(sizes))))
    if sizes and sizes[-1] < MIN_ROW_LENGTH:
        order.sort(key=lambda axis: sizes[axis] != max(sizes))
    return [view.axes(order) for view in views]


class Matrix(NamedTuple):
    """A view whose first axis is a batch, whose next `n_rows` are rows, and the rest columns."""

    view: View
    n_rows: int = 1

    @property
    def rows(self) -> View:
        return self.view.axes(range(1, 1 + self.n_rows))

    @property
    def columns(self) -> View:
        return self.view.axes(range(1 + self.n_rows, len(self.view.shape)))

    def transposed(self) -> "Matrix":
        rows, columns = range(1, 1 + self.n_rows), range(1 + self.n_rows, len(self.view.shape))
        return Matrix(self.view.axes([0, *columns, *rows]), len(columns))

    def is_strided(self) -> bool:
        return None not in (self.rows.stride(), self.columns.stride())

    def tabled(self, link: Linker) -> list[int]:
        axes = link.axis(self.rows) + link.axis(self.columns)
        return [self.view.address, self.view.strides[0], *axes]

    def strided(self) -> list[int]:
        strides = (self.rows.stride() or 0, self.columns.stride() or 0)
        return [self.view.address, self.view.strides[0], *strides]


class Method(IntEnum):
    PACKING = 0
    IN_PLACE = 1
    DOT_PRODUCTS = 2
    SKIPPING_ZEROS = 3
    ROW_BY_ROW = 4


@dataclass
class Product:
    """`c = a @ b + bias`, then a ReLU, then zero wherever `gate` is not positive."""

    a: Matrix
    b: Matrix
    c: Matrix
    accumulate: bool = False
    bias: Matrix | None = None
    relu: bool = False
    gate: View | None = None
    method: Method = Method.PACKING
    depth: int = 1

    @property
    def kernel(self) -> str:
        return "product" if self.method < Method.SKIPPING_ZEROS else "sparse_product"

    @property
    def sizes(self) -> tuple[int, int, int]:
        """The rows of `c`, the length of the shared axis, and the columns of `c`."""
        return self.c.rows.numel, self.b.rows.numel, self.c.columns.numel

    @property
    def multiplications(self) -> int:
        return self.c.view.numel * self.b.rows.numel

    @property
    def copies_b(self) -> bool:
        """For `sparse_product`. With few rows, `b` is not read often enough to pay for that."""
        most = MAX_ROWS_IN_CACHE if self.b.view.buffer.temporary else MAX_ROWS_IN_PLACE
        return self.b.columns.stride() != 1 or self.c.rows.numel > most

    def reads(self) -> list[View]:
        read = [self.a, self.b, self.bias, self.c if self.accumulate else None]
        return [matrix.view for matrix in read if matrix] + ([self.gate] if self.gate else [])

    def writes(self) -> list[View]:
        return [self.c.view]

    def fields(self, link: Linker) -> list[int]:
        batches, bias = self.c.view.shape[0], self.bias.strided() if self.bias else [0] * 4
        finish = [self.accumulate, *bias, self.relu, self.gate.address if self.gate else 0]
        if self.kernel == "product":
            matrices = [*self.a.tabled(link), *self.b.strided(), *self.c.tabled(link)]
            return [self.method, self.depth, batches, *matrices, *finish]
        matrices = [*self.a.strided(), *self.b.strided(), *self.c.strided()[:-1]]
        skips = self.method == Method.SKIPPING_ZEROS
        return [batches, *self.sizes, *matrices, *finish, skips, self.copies_b]


@dataclass
class Unfused:
    """A call of any other kernel. `fields` runs late, once the views have addresses."""

    kernel: str
    inputs: list[View]
    outputs: list[View]
    fields: Callable[[Linker], list[int]]
    multiplications: int = 0

    def reads(self) -> list[View]:
        return self.inputs

    def writes(self) -> list[View]:
        return self.outputs


def reduction(kernel: str, kept: View, reduced: View, out: View) -> Unfused:
    along = [reduced.numel, reduced.stride() or 0]
    return Unfused(
        kernel, [kept], [out], lambda link: [kept.address, *link.axis(kept), *along, out.address]
    )


def indexing(
    kernel: str, table: View, axis: int, index: View, entries: View, length: int = 1
) -> Unfused:
    """A gather or scatter: entry `i` is at `index[i]` along `axis`, and at `i` on the others."""

    def fields(link: Linker) -> list[int]:
        places, item = table.narrow(axis, 0, 1).broadcast(index.shape), table.dtype.itemsize
        return [
            *(table.address, *link.axis(places), table.strides[axis], table.shape[axis]),
            *(index.address, *link.axis(index)),
            *(entries.address, *link.axis(entries), item, item * length),
        ]

    if kernel == "gather":
        return Unfused(kernel, [table, index], [entries], fields)
    return Unfused(kernel, [table, index, entries], [table], fields)


@dataclass
class TorchFallback:
    """An operation with no kernel here. It costs a call from Python and a copy of its result."""

    call: Call

    def reads(self) -> list[View]:
        return views_in(list(self.call.arguments.values()))

    def writes(self) -> list[View]:
        return views_in(self.call.results)

    def bound(self) -> Callable[[], None]:
        op, named = self.call.op, {k: _real(v) for k, v in self.call.arguments.items()}
        ordered = [named.pop(a.name) for a in op._schema.arguments if not a.kwarg_only]
        results = [] if self.call.in_place else _real(self.call.results)

        def run() -> None:
            made = op(*ordered, **named)
            made = made if isinstance(made, tuple | list) else [made]
            for result, value in zip(results, made, strict=False):
                if result is not None:
                    result.copy_(value)

        return run


def _real(value: Any) -> Any:
    if isinstance(value, View):
        return value.tensor()
    return [_real(item) for item in value] if isinstance(value, list) else value


Instruction = Pointwise | Product | Unfused | TorchFallback


def touched(instruction: Instruction) -> list[Buffer]:
    return list(dict.fromkeys(v.buffer for v in (*instruction.reads(), *instruction.writes())))
