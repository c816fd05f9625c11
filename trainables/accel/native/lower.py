"""Lowers ATen operations to instructions. If a rule returns None, PyTorch runs the operation."""

import ctypes
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from trainables.accel.native import products
from trainables.accel.native.instructions import (
    MAX_AXES,
    MAX_INPUTS,
    TYPES,
    Instruction,
    Pointwise,
    Step,
    TorchFallback,
    Unfused,
    indexing,
    reduction,
)
from trainables.accel.native.record import Call, views_in
from trainables.accel.native.views import View, constant, temporary

Lowered = Sequence[Instruction] | None
PREDICATES = {"eq", "ge", "le", "logical_and"}
FILLS = dict.fromkeys(("zero", "zeros", "zeros_like", "new_zeros"), 0) | {"ones_like": 1}
FLOAT = torch.float32


def lower(call: Call, library: ctypes.CDLL) -> Sequence[Instruction]:
    if all(view is None or view.numel == 0 for view in call.results):
        return []
    lowered: Lowered = None
    if all(view.numel for view in TorchFallback(call).reads()):
        if call.name in RULES:
            lowered = RULES[call.name](call)
        elif call.name in FILLS:
            lowered = _copy(call.out, FILLS[call.name])
        elif hasattr(library, f"formula_{call.name}"):
            lowered = _formula(call.name, call.out, *call.arguments.values())
        elif hasattr(library, f"reduce_{call.name}"):
            lowered = _reduce(call)
    return [TorchFallback(call)] if lowered is None else lowered


def _formula(name: str, out: View, *arguments: Any) -> Lowered:
    """Formulas compute in float32, so they take only what PyTorch would compute in it too."""
    if len(arguments) > MAX_INPUTS or len(out.squeezed().shape) > MAX_AXES:
        return None
    if not all(isinstance(argument, View | int | float) for argument in arguments):
        return None
    inputs = [a if isinstance(a, View) else constant(a) for a in arguments]
    types = {view.dtype for view in inputs}
    if out.dtype == FLOAT:
        exact = types <= TYPES.keys()
    elif out.dtype == torch.bool:
        exact = name in PREDICATES and types <= {FLOAT, torch.bool}
    else:
        copied = name == "clone" and isinstance(arguments[0], View)
        pair = (inputs[0].dtype, out.dtype)
        exact = copied and pair in ((torch.uint8, torch.uint8), (FLOAT, torch.int64))
    if not exact:
        return None
    views = [view.broadcast(out.shape).squeezed() for view in inputs]
    return [Pointwise([Step(name, out.squeezed(), views)])]


def _copy(out: View, value: Any) -> Lowered:
    return _formula("clone", out, value)


def _joined(parts: Sequence[Lowered]) -> Lowered:
    return None if None in parts else [one for part in parts for one in part or ()]


def _concatenate(call: Call) -> Lowered:
    axis, start, copies = call.arguments["dim"] % len(call.out.shape), 0, []
    for part in call.arguments["tensors"]:
        if call.name == "stack":
            others = [other for other in range(len(call.out.shape)) if other != axis]
            place, start = call.out.narrow(axis, start, 1).axes(others), start + 1
        else:
            place, start = call.out.narrow(axis, start, part.shape[axis]), start + part.shape[axis]
        copies.append(_copy(place, part))
    lowered = _joined(copies)
    return lowered and [Pointwise(c.steps, joins=True) for c in lowered if isinstance(c, Pointwise)]


def _clamp(call: Call) -> Lowered:
    value, low, high = call.arguments.values()
    bounds = (-math.inf if low is None else low, math.inf if high is None else high)
    return _formula("clamp", call.out, value, *bounds)


def _power(call: Call) -> Lowered:
    base, exponent = call.arguments.values()
    if exponent == 1:
        return _copy(call.out, base)
    return _formula("mul", call.out, base, base) if exponent == 2 else None


def _huber(call: Call) -> Lowered:
    arguments = dict(call.arguments)
    if arguments.pop("reduction") != 0 or arguments["beta"] <= 0:
        return None
    name = "huber" if call.name == "smooth_l1_loss" else "huber_slope"
    return _formula(name, call.out, *arguments.values())


def _elu_backward(call: Call) -> Lowered:
    gradient, *scales, is_result, value = call.arguments.values()
    usual = scales == [1, 1, 1] and not is_result
    return _formula("unit_elu_slope", call.out, gradient, value) if usual else None


def _reduce(call: Call) -> Lowered:
    source, out, axes = call.arguments["self"], call.out, call.arguments.get("dim")
    every = range(len(source.shape))
    if not every or call.arguments.get("ord", 2) != 2 or out.stride() != 1:
        return None
    axes = sorted(every[axis] for axis in ([axes] if isinstance(axes, int) else axes or every))
    counting = source.dtype == torch.bool and call.name == "sum" and out.dtype == torch.int64
    if counting:
        floats, counts = temporary(source.shape), temporary(out.shape)
        arguments = call.arguments | {"self": floats}
        summed = _reduce(call._replace(arguments=arguments, results=[counts]))
        return _joined([_copy(floats, source), summed, _copy(out, counts)])
    if (source.dtype, out.dtype) != (FLOAT, torch.int64 if call.name == "argmax" else FLOAT):
        return None
    kept, reduced = source.axes(axis for axis in every if axis not in axes), source.axes(axes)
    if reduced.stride() is None:
        return None
    return [reduction(f"reduce_{call.name}", kept, reduced, out)]


def _indexed(call: Call) -> Lowered:
    table, axis, index, *rest = call.arguments.values()
    if not (isinstance(axis, int) and table.shape and index.shape and index.dtype == torch.int64):
        return None
    axis, out = axis % len(table.shape), call.out
    if call.name == "gather":
        return [indexing("gather", table, axis, index, out)]
    if call.name == "scatter_add":
        entries = rest[0]._replace(shape=index.shape)
        adding = [indexing("scatter_add", out, axis, index, entries)]
        return _joined([_copy(out, table), adding]) if out.dtype == FLOAT else None
    outer, inner = range(axis + 1), range(axis + 1, len(table.shape))
    if table.axes(inner).stride() != 1 or out.axes(inner).stride() != 1:
        return None
    entries, length = out.axes(outer), out.axes(inner).numel
    return [
        indexing("gather", table.axes(outer), axis, index.broadcast(entries.shape), entries, length)
    ]


def _layer_norm(call: Call) -> Lowered:
    given, results = call.arguments, views_in(call.results)
    views = views_in(list(given.values())) + results
    plain = all(view.dtype == FLOAT and view.stride() == 1 for view in views)
    if not plain or given["weight"] or given["bias"]:
        return None
    if call.name == "native_layer_norm":
        (out, means, scales), extra = results, constant(given["eps"])
        reads = [given["input"], extra]
    else:
        out, means, scales, extra = call.out, given["mean"], given["rstd"], given["grad_out"]
        reads = [given["input"], extra, means, scales]
    sizes, operands = [means.numel, out.numel // means.numel], (reads[0], means, scales, out, extra)
    kernel = call.name.removeprefix("native_")
    return [Unfused(kernel, reads, results, lambda _: sizes + [view.address for view in operands])]


def _convolution_backward(call: Call) -> Lowered:
    of_images, lowered = call.results[0], products.convolution_backward(call)
    return _joined([_copy(of_images, 0) if of_images else [], lowered])


def _copy_of(argument: str) -> Callable[[Call], Lowered]:
    return lambda call: _copy(call.out, call.arguments[argument])


RULES: dict[str, Callable[[Call], Lowered]] = {
    "clone": _copy_of("self"),
    "_to_copy": _copy_of("self"),
    "copy": _copy_of("src"),
    "fill": _copy_of("value"),
    "scalar_tensor": _copy_of("s"),
    "cat": _concatenate,
    "stack": _concatenate,
    "clamp": _clamp,
    "pow": _power,
    "smooth_l1_loss": _huber,
    "smooth_l1_loss_backward": _huber,
    "elu_backward": _elu_backward,
    "gather": _indexed,
    "scatter_add": _indexed,
    "index_select": _indexed,
    "native_layer_norm": _layer_norm,
    "native_layer_norm_backward": _layer_norm,
    "bmm": products.bmm,
    "convolution": products.convolution,
    "convolution_backward": _convolution_backward,
}
