"""Parses and writes the Python expressions that RL Zoo evaluates, without running them."""

import ast
import math
import operator
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeGuard

MAX_REPEATS = 64
MAX_NUMBER = 1e300  # beyond it, arithmetic overflows
ARITHMETIC: dict[type[ast.operator], Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
}
FUNCTIONS: dict[str, Callable[[float], float]] = {"int": int, "float": float}
FUNCTIONS |= dict.fromkeys(("math.log", "np.log", "numpy.log"), math.log)  # for W&B's log_uniform
IS_CODE = "is code, which is not run."
MAPPINGS = ("dict", "OrderedDict")


class Code(str):
    """An expression that is not a plain value: a name such as `nn.ReLU`, or a call."""


def from_python(text: Any) -> Any:
    """Parses text into plain values, with `Code` for each part that would have to be run."""
    if not isinstance(text, str):
        return text
    try:
        return value_of(parse_python(text.strip(), "eval").body)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return Code(text)


def parse_python(text: str | bytes, mode: str) -> Any:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text, mode=mode)


def value_of(node: ast.expr) -> Any:
    if (items := items_of(node)) is not None:
        return {key: value_of(value) for key, value in items}
    match node:
        case ast.Constant(value=str() | int() | float() | None as value):
            return value
        case ast.List(elts=parts) | ast.Tuple(elts=parts):
            return [value_of(part) for part in parts]
        case ast.UnaryOp(op=ast.USub(), operand=operand) if is_number(inner := value_of(operand)):
            return -inner
        case ast.Call(func=func, args=[one], keywords=[]) if is_number(inner := value_of(one)):
            with suppress(KeyError, OverflowError, ValueError):
                return FUNCTIONS[ast.unparse(func)](inner)
        case ast.BinOp(left=left, op=sign, right=right) if type(sign) in ARITHMETIC:
            with suppress(ArithmeticError):
                return _calculate(value_of(left), type(sign), value_of(right))
    return Code(ast.unparse(node))


def items_of(node: ast.AST) -> list[tuple[str, ast.expr]] | None:
    """The items of `{"a": 1}`, `dict(a=1)` or `OrderedDict([("a", 1)])`."""
    keys: list[Any]
    match node:
        case ast.Dict(keys=written, values=values):
            keys = [key and value_of(key) for key in written]
        case ast.Call(func=ast.Name(id=name), args=[], keywords=named) if name in MAPPINGS:
            keys, values = [one.arg for one in named], [one.value for one in named]
        case ast.Call(func=ast.Name(id=name), args=[ast.List(elts=rows)]) if name in MAPPINGS:
            pairs = [row.elts for row in rows if isinstance(row, ast.Tuple) and len(row.elts) == 2]
            keys, values = [value_of(key) for key, _ in pairs], [value for _, value in pairs]
            keys += [None] * (len(rows) - len(pairs))
        case _:
            return None
    return list(zip(keys, values, strict=True)) if all(type(k) is str for k in keys) else None


def _calculate(left: Any, sign: type[ast.operator], right: Any) -> Any:
    """Uses floats and limits list repeats, so that `9**9**9` cannot exhaust the machine."""
    if is_number(left) and is_number(right):
        result = ARITHMETIC[sign](float(left), float(right))
        if isinstance(result, float):
            whole = isinstance(left + right, int) and result.is_integer()
            return int(result) if whole else result
    repeats = sign is ast.Mult and isinstance(left, list) and type(right) is int
    if repeats and all(map(is_number, left)) and max(len(left), 1) * abs(right) <= MAX_REPEATS:
        return left * right
    raise ArithmeticError


def is_number(value: Any) -> TypeGuard[float]:
    return type(value) in (int, float) and abs(value) < MAX_NUMBER


def holds_code(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(holds_code, value.values() if isinstance(value, dict) else value))
    return isinstance(value, Code)


def as_python(value: Any) -> str:
    if isinstance(value, dict):
        return f"dict({', '.join(f'{key}={as_python(one)}' for key, one in value.items())})"
    return str(value) if isinstance(value, Code) else repr(value)
