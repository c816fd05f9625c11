"""Maps a parameter's values to positions between 0 and 1, with ticks, for the charts."""

import math
from collections.abc import Callable
from typing import Any

from tuner.report.analysis.parameters import Parameter

MAX_TICKS = 6
# Both are shares of the axis.
SLACK = 0.05  # a tick may lie this far beyond the values, as draws never quite reach a bound
MARGIN = 0.2  # the gap to a value that is off the scale, such as a baseline's 0 on a log axis


def axis(parameter: Parameter, trials: int) -> dict[str, Any]:
    if parameter.scale == "categories":
        count = len(parameter.options)
        places = {option: (i + 0.5) / count for i, option in enumerate(parameter.options)}
        ticks: list[Any] = list(parameter.options)
    else:
        places, ticks = _numeric(parameter)
    return {
        "name": parameter.name,
        "categories": len(parameter.options),
        "ticks": [[round(places[t], 4), f"{t:.6g}" if type(t) is float else str(t)] for t in ticks],
        "places": [
            round(places[parameter.values[trial]], 4) if trial in parameter.values else None
            for trial in range(trials)
        ],
    }


def _numeric(parameter: Parameter) -> tuple[dict[Any, float], list[Any]]:
    values = sorted(set(parameter.values.values()))
    if parameter.scale == "linear":
        return _placed(values, _linear_ticks(values), [], float)
    if parameter.scale == "log":
        inside, outside = [v for v in values if v > 0], [v for v in values if v <= 0]
        return _placed(inside, _log_ticks(inside), outside, math.log)
    inside, outside = [v for v in values if v < 1], [v for v in values if v >= 1]
    ticks = [1 - tick for tick in _log_ticks([1 - value for value in reversed(inside)])]
    return _placed(inside, ticks, outside, lambda value: -math.log(1 - value))


def _placed(
    values: list[float], ticks: list[float], outside: list[float], scale: Callable[[float], float]
) -> tuple[dict[Any, float], list[Any]]:
    if len(values) <= MAX_TICKS and all(float(f"{value:.3g}") == value for value in values):
        ticks = values
    at = {value: scale(value) for value in (*values, *ticks)}
    low, high = min(at.values(), default=0), max(at.values(), default=0)
    gap = MARGIN * (high - low or 1)
    at |= {value: low - gap if value <= 0 else high + gap for value in outside}
    low, high = min(at.values()), max(at.values())
    places = {value: (x - low) / (high - low) if high > low else 0.5 for value, x in at.items()}
    return places, [*ticks, *outside]


def _linear_ticks(values: list[float]) -> list[float]:
    low, high = values[0], values[-1]
    if low == high:
        return [low]
    least = (high - low) / (MAX_TICKS - 1)
    power = 10 ** math.floor(math.log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
    if all(isinstance(value, int) for value in values):
        step = max(step, 1)
    slack = SLACK * (high - low)
    first, last = math.ceil((low - slack) / step), math.floor((high + slack) / step)
    return [index * step for index in range(first, last + 1)]


def _log_ticks(values: list[float]) -> list[float]:
    if not values:
        return []
    slack = (values[-1] / values[0]) ** SLACK
    low, high = values[0] / slack, values[-1] * slack
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for factors in ((1,), (1, 3), (1, 2, 5)):
        ticks = [f * 10**p for p in powers for f in factors if low <= f * 10**p <= high]
        if len(ticks) >= 3:
            return ticks[:: math.ceil(len(ticks) / MAX_TICKS)]
    return [tick for tick in _linear_ticks(values) if tick > 0]
