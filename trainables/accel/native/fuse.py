"""Fuses instructions, so that a program makes fewer passes over memory for the same results."""

from collections import Counter
from collections.abc import Iterable

import torch

from trainables.accel.native.idioms import with_idioms
from trainables.accel.native.instructions import (
    MAX_OPERANDS,
    Instruction,
    Matrix,
    Pointwise,
    Product,
    Step,
    touched,
)
from trainables.accel.native.views import Buffer, View


def fuse(program: list[Instruction]) -> list[Instruction]:
    return _chained(with_idioms(_written_in_place(_with_epilogues(_without_unused(program)))))


def _buffers(views: Iterable[View]) -> set[Buffer]:
    return {view.buffer for view in views}


def _without_unused(program: list[Instruction]) -> list[Instruction]:
    needed: set[Buffer] = set()
    kept = []
    for instruction in reversed(program):
        if any(b in needed or not b.temporary for b in _buffers(instruction.writes())):
            kept.append(instruction)
            needed |= _buffers(instruction.reads())
    return kept[::-1]


def _with_epilogues(program: list[Instruction]) -> list[Instruction]:
    """Fuses into each product the bias, ReLU or ReLU gradient that follows it."""
    program = list(program)
    uses = {id(instruction): touched(instruction) for instruction in program}
    for position, product in enumerate(program):
        while isinstance(product, Product) and not product.accumulate:
            result, later = product.c.view.buffer, range(position + 1, len(program))
            users = [i for i in later if result in uses[id(program[i])]]
            if not (users and isinstance(user := program[users[0]], Pointwise)):
                break
            (step,) = user.steps
            # The step would run earlier, so no instruction in between may write its inputs.
            between = [view for one in program[position : users[0]] for view in one.writes()]
            ready = not _buffers(step.inputs[1:]) & _buffers(between)
            # A formula writes its first input or a new tensor, so its write can move too.
            sole = step.out.buffer is result or len(users) == 1
            if not (ready and sole and _absorb(product, step)):
                break
            del program[users[0]]
            uses[id(product)] = touched(product)
    return program


def _absorb(product: Product, step: Step) -> bool:
    c = product.c.view
    if not step.out.buffer.temporary or any(v.dtype != torch.float32 for v in step.inputs):
        return False
    first, *others = (_as_laid_out(view, step.inputs[0], c) for view in step.inputs)
    out = _as_laid_out(step.out, step.inputs[0], c)
    if first is None or out is None or first.offset != c.offset or first.buffer is not c.buffer:
        return False
    if out.strides != first.strides or product.gate:
        return False
    if step.formula == "relu":
        product.relu = True
    elif step.formula == "add" and _is(step.inputs[2], 1) and not (product.bias or product.relu):
        if others[0] is None or not Matrix(others[0], product.c.n_rows).is_strided():
            return False
        product.bias = Matrix(others[0], product.c.n_rows)
    elif step.formula == "threshold_backward" and _is(step.inputs[2], 0):
        if others[0] is None or others[0].strides != first.strides:
            return False
        product.gate = others[0]
    else:
        return False
    product.c = Matrix(out, product.c.n_rows)
    return True


def _as_laid_out(view: View, like: View, c: View) -> View | None:
    """`view` with the axes of `c`, if `like` has the layout of `c` in some order of its axes."""
    axes = list(zip(like.shape, like.strides, strict=True))
    wanted = list(zip(c.shape, c.strides, strict=True))
    if sorted(axes) != sorted(axis for axis in wanted if axis[0] > 1):
        return None
    strides = tuple(view.strides[axes.index(axis)] if axis[0] > 1 else 0 for axis in wanted)
    return view._replace(shape=c.shape, strides=strides)


def _is(view: View, value: float) -> bool:
    """Compares a scalar argument of an ATen operation, which is a constant."""
    return bool(view.axes([]).tensor() == value)


def _written_in_place(program: list[Instruction]) -> list[Instruction]:
    """Writes each layer's weight gradient directly into the network's flat gradient."""
    users = Counter(buffer for instruction in program for buffer in touched(instruction))
    producers = {one.c.view.buffer: one for one in program if isinstance(one, Product)}
    kept = []
    for instruction in program:
        if isinstance(instruction, Pointwise) and instruction.joins:
            ((_, place, (part,), _),) = instruction.steps
            product = producers.get(part.buffer)
            if product and users[part.buffer] == 2 and _redirect(product, part, place):
                continue
        kept.append(instruction)
    return kept


def _redirect(product: Product, part: View, place: View) -> bool:
    c = product.c.view
    rows = tuple(size for size in (c.shape[0], c.numel // c.shape[0]) if size > 1)
    whole = c.stride() == part.stride() == 1 and part.shape == rows and part.offset == c.offset
    if not whole or product.gate or place.dtype != c.dtype or place.strides[-1:] != (1,):
        return False
    strides = (place.strides[0], *c.strides[1:])
    product.c = product.c._replace(view=place._replace(shape=c.shape, strides=strides))
    return True


def _chained(program: list[Instruction]) -> list[Instruction]:
    """Chains adjacent formulas of one shape. An optimiser's step becomes a single pass."""
    chained: list[Instruction] = []
    for instruction in program:
        last = chained[-1] if chained else None
        if isinstance(last, Pointwise) and isinstance(instruction, Pointwise):
            joined = Pointwise(last.steps + instruction.steps)
            if _may_chain(joined):
                chained[-1] = joined
                continue
        chained.append(instruction)
    users = Counter(buffer for instruction in chained for buffer in touched(instruction))
    for chain in (one for one in chained if isinstance(one, Pointwise)):
        chain.internal = {b for b in _buffers(chain.writes()) if b.temporary and users[b] == 1}
    return chained


def _may_chain(chain: Pointwise) -> bool:
    operands = chain.operands()
    if chain.steps[-1].out.shape != operands[0].shape or len(operands) > MAX_OPERANDS:
        return False
    # Between formulas a value is a float, so a cast to an integer ends the chain.
    if chain.steps[-2].out.dtype == torch.int64:
        return False
    # Seen through a second view, a buffer would be read before all of it was written.
    views = Counter(view.buffer for view in operands)
    return all(views[buffer] == 1 for buffer in _buffers(chain.writes()))
