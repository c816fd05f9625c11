"""Converts a W&B sweep's parameter to a study's value or distribution."""

import math
from statistics import NormalDist
from typing import Any

from trainables.common.settings import KeyPath, SettingError, suggest
from tuner.exchange.common.literals import IS_CODE, from_python, holds_code, is_number
from tuner.exchange.common.writing import inline
from tuner.space import space

SHAPES = ("uniform", "log_uniform", "log_uniform_values", "normal", "log_normal", "beta")
RANGES = ("int_uniform", "inv_log_uniform", "inv_log_uniform_values", *SHAPES)
CHOICES = ("constant", "categorical", "categorical_w_probabilities")
KINDS = (*CHOICES, *RANGES, *(f"q_{shape}" for shape in SHAPES))
EXPONENT_KINDS = ("log_uniform", "q_log_uniform", "inv_log_uniform")
TAIL = 0.025
Z_SCORE = NormalDist().inv_cdf(1 - TAIL)
MAX_EXPONENT = 700


class Unusable(ValueError):
    """The parameter is valid in W&B, but a study cannot express it."""


Converted = tuple[Any, str | None]
"""A value, and a remark for the user if it needs one."""


def convert_parameter(spec: Any, at: KeyPath) -> Converted:
    """Raises `SettingError` where W&B would refuse it too, or `Unusable`."""
    if holds_code(spec):
        raise Unusable(IS_CODE)
    if not isinstance(spec, dict):
        return _parse_value(spec), None
    kind = spec.get("distribution")
    if kind is not None and kind not in KINDS:
        raise SettingError(at, f"W&B has no distribution '{kind}'. {suggest(str(kind), KINDS)}")
    if "value" in spec:
        return _parse_value(spec["value"]), None
    if "values" in spec or str(kind).startswith("categorical"):
        if not isinstance(spec.get("values"), list) or not spec["values"]:
            raise SettingError(at, "values must be a list, as in values: [32, 64].")
        remark = "its probabilities are left out: all values are equally likely."
        return one_of(map(_parse_value, spec["values"])), spec.get("probabilities") and remark
    if kind == "constant" or (kind is None and not spec.keys() & {"min", "max"}):
        raise SettingError(at, "needs a value, values, or a min and a max. Add one.")
    return _convert_range(kind, spec, at)


def one_of(values: Any) -> Any:
    """A choice among the distinct `values`, which may be unhashable, or the only one."""
    values = list(values)
    options = [value for index, value in enumerate(values) if value not in values[:index]]
    return options[0] if len(options) == 1 else {"choice": options}


def options_of(value: Any) -> list[Any]:
    return list(value["choice"]) if isinstance(value, dict) and "choice" in value else [value]


def ends_of(value: Any) -> list[float]:
    """The numbers in a choice, or at the ends of a range."""
    if isinstance(value, dict):
        return [end for key, inner in value.items() if key != "step" for end in ends_of(inner)]
    if isinstance(value, list):
        return [end for inner in value for end in ends_of(inner)]
    return [value] if is_number(value) else []


def _convert_range(kind: str | None, spec: dict[str, Any], at: KeyPath) -> Converted:
    def number(key: str, default: float | None = None) -> float:
        value = _parse_value(spec.get(key, default))
        if not is_number(value):
            raise SettingError((*at, key), f"{kind or 'a range'} needs a number here. Give one.")
        if key in ("q", "sigma", "a", "b") and value <= 0:
            raise SettingError((*at, key), "must be above 0.")
        return value

    shape = str(kind).removeprefix("q_")
    step = number("q", 1) if str(kind).startswith("q_") else None
    if shape == "normal" and step is None:
        return {"normal": [number("mu", 0), number("sigma", 1)]}, None
    if shape in ("normal", "log_normal", "beta"):
        if shape == "beta":
            from scipy.stats import beta

            low, high = map(float, beta.ppf([TAIL, 1 - TAIL], number("a", 1), number("b", 1)))
        else:
            low, high = (number("mu", 0) + z * number("sigma", 1) for z in (-Z_SCORE, Z_SCORE))
        log = shape == "log_normal"
        low, high = _powers(low, high) if log else (_rounded(low), _rounded(high))
        middle = f"over its central {1 - 2 * TAIL:.0%}, from {low:.4g} to {high:.4g}"
        return make_range(low, high, log, step), f"{kind} became uniform {middle}."

    low, high = number("min"), number("max")
    if low > high:
        raise SettingError(at, f"min is above max. Write min: {high} and max: {low}.")
    if kind == "int_uniform" or (kind is None and type(low) is type(high) is int):
        remark = f"min and max are whole, so W&B draws only {low} or {high}, as the study does."
        narrow = kind is None and high - low == 1
        return {"int": [math.ceil(low), math.floor(high)]}, remark if narrow else None
    if kind in EXPONENT_KINDS:
        return _from_exponents(str(kind), low, high, step)
    if (log := shape.endswith("_values")) and low <= 0:
        raise SettingError(at, f"{kind} cannot reach {low}. Give a min above 0.")
    return make_range(low, high, log, step), None


def _from_exponents(kind: str, low: float, high: float, step: float | None) -> Converted:
    first, last = (-high, -low) if kind.startswith("inv") else (low, high)
    remark, hint = f"{kind} takes exponents, so W&B really draws from", ""
    if low > 0:
        meant = inline(make_range(low, high, True, step))
        hint = f" If min and max were meant as values, write {meant}."
    if max(-first, last) > MAX_EXPONENT:
        raise Unusable(f"{remark} e^{first:g} to e^{last:g}.{hint}")
    ends = _powers(first, last)
    return make_range(*ends, True, step), f"{remark} {ends[0]:.6g} to {ends[1]:.6g}.{hint}"


def _powers(low: float, high: float) -> tuple[float, float]:
    if max(-low, high) > MAX_EXPONENT:
        raise Unusable(f"reaches from e^{low:g} to e^{high:g}, which overflows a float.")
    return _rounded(math.exp(low)), _rounded(math.exp(high))


def make_range(low: float, high: float, log: bool, step: float | None = None) -> dict[str, Any]:
    """With a step, W&B rounds to its multiples, where a study counts from `low`."""
    if step is None:
        return {"loguniform" if log else "uniform": [low, high]}
    counts = [max(round(end / step), 1) if log else round(end / step) for end in (low, high)]
    if not float(step).is_integer():
        low, high = (_rounded(count * step) for count in counts)
        return make_range(low, high, log) | {"step": step}
    whole = {"logint" if log else "int": [count * int(step) for count in counts]}
    return whole | ({"step": int(step)} if step > 1 else {})


def _rounded(value: float) -> float:
    return float(f"{value:.10g}")


def _parse_value(value: Any) -> Any:
    """Sweeps go through a command line, so numbers and lists are often text."""
    if isinstance(value, list):
        return [_parse_value(item) for item in value]
    if isinstance(value, dict) and value.keys() & set(space.KINDS):
        raise Unusable("holds a mapping that a study would read as a distribution.")
    if not isinstance(value, str):
        return value
    words = {"true": True, "false": False, "none": None, "null": None}
    if value.lower() in words:
        return words[value.lower()]
    return value if holds_code(parsed := from_python(value)) else _parse_value(parsed)
