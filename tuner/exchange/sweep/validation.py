"""Keeps of a sweep's range or choice what is legal for its key."""

import math
from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError

from trainables.algorithms import ALGORITHMS
from trainables.common.settings import SettingError
from tuner.exchange.common.spellings import respell
from tuner.exchange.common.writing import inline
from tuner.exchange.sweep.distributions import REACH, Unusable, one_of, options_of, ranged
from tuner.space import space
from tuner.study.file.dotted_keys import nested
from tuner.study.file.problems import problems_of

ABOVE_ZERO = 1e-3  # as a share of the upper end


def legal(algorithm: str, key: str, value: Any) -> tuple[Any, str | None]:
    """With a remark if it had to change. Raises `Unusable` if nothing is left."""
    value = respell(key, value)
    if (fault := _fault(algorithm, key, value)) is None:
        return value, None
    options = options_of(value)
    if len(options) > 1:
        if kept := [one for one in options if not _fault(algorithm, key, one)]:
            gone = ", ".join(inline(one) for one in options if one not in kept)
            return one_of(kept), f"is searched without {gone}: {fault}"
    else:
        for nearest in _near(value):
            if _fault(algorithm, key, nearest) is None:
                return nearest, f"became {inline(nearest)}, the nearest that {key} can be."
    raise Unusable(fault)


def _near(value: Any) -> Iterator[Any]:
    """A range in whole numbers, or just above a lower end of 0, or both."""
    match value:
        case {"normal": [mean, spread]}:
            low, high, log, step = max(mean - REACH * spread, 0), mean + REACH * spread, False, None
        case {"uniform": [low, high]} | {"int": [low, high]}:
            log, step = False, value.get("step", 1 if "int" in value else None)
        case {"loguniform": [low, high]}:
            log, step = True, value.get("step")
        case _:
            return
    if step is None and low == 0:
        yield ranged(high * ABOVE_ZERO, high, log)
    if step is None and math.floor(high) > math.ceil(low):
        low, high, step = math.ceil(low), math.floor(high), 1
        yield ranged(low, high, log, step)
    if step and low == 0 and high >= step:
        yield ranged(step, high, log, step)


def _fault(algorithm: str, key: str, value: Any) -> str | None:
    problems: list[SettingError] = []
    tree = space.parse(nested(key, value), ("params",), problems)
    try:
        for point in () if problems else ({}, *space.corners(tree)):
            ALGORITHMS[algorithm].params_type.model_validate(space.realise(tree, point))
    except ValidationError as error:
        problems = problems_of(error)
    return problems[0].message if problems else None
