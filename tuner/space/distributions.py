"""Numeric distributions. Each maps the unit interval to its values, so searchers need only that."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

from trainables.common.settings import KeyPath, SettingError

RANGES = ("uniform", "loguniform", "int", "logint")
NUMERIC = (*RANGES, "normal", "one_minus")
FRACTIONAL = 1 / math.pi  # maps to no whole number, which exposes a key that needs an integer


class Numeric:
    extremes: tuple[float, ...]
    """The positions in the unit interval whose values are validated before a search."""
    count = 0
    """The number of values, or 0 for a continuous distribution."""

    def value_at(self, unit: float) -> float:
        raise NotImplementedError

    def unit_of(self, value: float) -> float | None:
        """The inverse of `value_at`, or None for a value that cannot be drawn."""
        raise NotImplementedError

    def unit_at(self, index: int) -> float:
        """The position of the `index`-th of `count` values."""
        raise NotImplementedError

    def beyond(self, end: float) -> float | None:
        """A value just outside the end at 0 or 1, or None if there is no bound worth moving."""
        return None


@dataclass
class Continuous(Numeric):
    low: float
    high: float
    log: bool
    extremes = (0.0, 1.0, FRACTIONAL)

    def value_at(self, unit: float) -> float:
        if self.log:
            value = self.low ** (1 - unit) * self.high**unit
        else:
            value = self.low * (1 - unit) + self.high * unit
        return min(max(float(value), self.low), self.high)

    def unit_of(self, value: float) -> float | None:
        if not self.low <= value <= self.high:
            return None
        if self.low == self.high:
            return 0.5
        if self.log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)

    def beyond(self, end: float) -> float | None:
        bound = self.high if end else self.low
        margin = (bound if self.log else self.high - self.low) / 100
        return None if self.low == self.high else bound + (margin if end else -margin)


@dataclass
class Stepped(Numeric):
    """`low`, `low + step` and so on up to `high`: a continuous draw, rounded to the nearest."""

    low: float
    high: float
    step: float
    log: bool
    extremes = (0.0, 1.0)

    def __post_init__(self) -> None:
        self.count = math.floor((self.high - self.low) / self.step + 1e-9) + 1
        start, end = self.low - self.step / 2, self.low + (self.count - 0.5) * self.step
        self._range = Continuous(max(start, self.low / 2) if self.log else start, end, self.log)

    def value_at(self, unit: float) -> float:
        index = round((self._range.value_at(unit) - self.low) / self.step)
        value = self.low + min(max(index, 0), self.count - 1) * self.step
        return value if isinstance(value, int) else min(max(_round_off(value), self.low), self.high)

    def unit_of(self, value: float) -> float | None:
        return self._range.unit_of(value) if self.low <= value <= self.high else None

    def unit_at(self, index: int) -> float:
        return self._range.unit_of(self.low + index * self.step) or 0.0

    def beyond(self, end: float) -> float | None:
        """None for two values, because the winner is then always on a bound."""
        return None if self.count < 3 else self.value_at(end) + (self.step if end else -self.step)


@dataclass
class Normal(Numeric):
    """A normal has no ends to validate before the search, so an invalid draw is drawn again."""

    normal: NormalDist
    extremes = (0.5, 0.5 + FRACTIONAL / 100)

    def value_at(self, unit: float) -> float:
        return self.normal.inv_cdf(min(max(unit, 1e-9), 1 - 1e-9))

    def unit_of(self, value: float) -> float | None:
        return self.normal.cdf(value)


@dataclass
class OneMinus(Numeric):
    inner: Numeric

    def __post_init__(self) -> None:
        self.extremes, self.count = self.inner.extremes, self.inner.count

    def value_at(self, unit: float) -> float:
        return 1 - self.inner.value_at(unit)

    def unit_of(self, value: float) -> float | None:
        return self.inner.unit_of(_round_off(1 - value))

    def unit_at(self, index: int) -> float:
        return self.inner.unit_at(index)

    def beyond(self, end: float) -> float | None:
        return None if (inner := self.inner.beyond(end)) is None else 1 - inner


def parse_numeric(data: Any, path: KeyPath) -> Numeric:
    kinds = [key for key in data if key in NUMERIC] if isinstance(data, dict) else []
    if not kinds:
        raise SettingError(path, "one_minus takes a range, as in {loguniform: [0.001, 0.1]}.")
    kind = kinds[0]
    for key in data.keys() - ({kind, "step"} if kind in RANGES else {kind}):
        raise SettingError(
            path,
            f"'{key}' has no meaning beside {kind}. Remove it, or if this mapping is not a "
            "distribution, write it as {value: {...}}.",
        )
    if kind == "one_minus":
        return OneMinus(parse_numeric(data[kind], path))
    form = "[mean, sd]" if kind == "normal" else "[low, high]"
    if not isinstance(data[kind], list) or len(data[kind]) != 2:
        raise SettingError(path, f"{kind} takes two numbers. Write {{{kind}: {form}}}.")
    whole, log = kind.endswith("int"), kind.startswith("log")
    first, second = (_number(value, whole, path) for value in data[kind])
    if kind == "normal":
        if second <= 0:
            raise SettingError(path, f"the sd in normal's {form} must be above 0.")
        return Normal(NormalDist(first, second))
    if first > second:
        raise SettingError(path, f"the bounds are reversed. Write [{second}, {first}].")
    if log and first <= 0:
        raise SettingError(
            path, f"{kind} cannot reach {first}. Give plain values above 0, not exponents."
        )
    if not whole and "step" not in data:
        return Continuous(first, second, log)
    step = _number(data.get("step", 1), whole, path)
    if step <= 0:
        raise SettingError(path, "step must be above 0.")
    return Stepped(first, second, step, log)


def _number(value: Any, whole: bool, path: KeyPath) -> float:
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise SettingError(path, f"{value!r} is not a finite number. Write one, such as 1e-3.")
    if whole and not number.is_integer():
        raise SettingError(path, f"{value} is not a whole number. Use uniform or loguniform.")
    return int(number) if whole else number


def _round_off(value: float) -> float:
    """Removes the floating-point error that turns 0.3 into 0.30000000000000004."""
    return float(f"{value:.12g}")
