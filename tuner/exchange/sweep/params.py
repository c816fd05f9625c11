"""Puts a sweep's hyperparameters in `params`, each narrowed to the values that are valid."""

import math
from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError

from trainables.algorithms import ALGORITHMS
from trainables.common.settings import KeyPath, SettingError
from tuner.exchange.common.draft import Draft
from tuner.exchange.common.notes import line_of
from tuner.exchange.common.writing import inline
from tuner.exchange.sweep.distributions import Z_SCORE, Unusable, make_range, one_of, options_of
from tuner.exchange.sweep.names import meaning
from tuner.exchange.sweep.settings import Settings
from tuner.space import space
from tuner.study.file.dotted_keys import nested
from tuner.study.file.problems import problems_of

ABOVE_ZERO = 1e-3  # as a fraction of the upper end


def convert_params(draft: Draft, settings: Settings, algorithms: list[str]) -> set[KeyPath]:
    """Returns the sweep's paths that were converted. A key goes only to algorithms that have it."""
    own: dict[str, dict[str, Any]] = {name: {} for name in algorithms}
    carried = set()
    for key in sorted(settings, key=lambda key: line_of(draft.place(settings[key].at))):
        name, at, value = settings[key]
        section = key.partition(".")[0]
        owners = [one for one in algorithms if section in ALGORITHMS[one].params_type.model_fields]
        if (found := meaning(name)) and (named := ALGORITHMS.keys() & found.prefix):
            owners = [one for one in owners if one in named]  # as in `sac.lr`
        try:
            if not owners:
                raise Unusable(f"has no counterpart in {' or '.join(algorithms)}.")
            if section != key and section in settings:
                raise Unusable(f"{settings[section].name} already gives all of {section}.")
            value, remark = _narrow_to_valid(owners[0], key, value)
        except Unusable as cause:
            draft.drop(at, str(cause), name)
            continue
        if remark:
            draft.note(at, remark, name)
        if owners == algorithms:
            draft.put(f"params.{key}", value, at)
        for owner in owners if owners != algorithms else ():
            own[owner][key] = value
        draft.renamed(name, key)
        carried.add(at)
    options = [{"name": name, "params": params} if params else name for name, params in own.items()]
    draft.study["algorithm"] = one_of(options)
    return carried


def _narrow_to_valid(algorithm: str, key: str, value: Any) -> tuple[Any, str | None]:
    """Also returns a remark if the value changed. Raises `Unusable` if nothing is left."""
    if (error_text := _validation_error(algorithm, key, value)) is None:
        return value, None
    options = options_of(value)
    if len(options) > 1:
        if kept := [one for one in options if not _validation_error(algorithm, key, one)]:
            gone = ", ".join(inline(one) for one in options if one not in kept)
            return one_of(kept), f"is searched without {gone}: {error_text}"
    else:
        for nearest in _nearby_ranges(value):
            if _validation_error(algorithm, key, nearest) is None:
                return nearest, f"became {inline(nearest)}, the nearest that {key} can be."
    raise Unusable(error_text)


def _nearby_ranges(value: Any) -> Iterator[Any]:
    """Similar ranges: in whole numbers, or starting just above 0, or both."""
    match value:
        case {"normal": [mean, spread]}:
            low, high = max(mean - Z_SCORE * spread, 0), mean + Z_SCORE * spread
            log, step = False, None
        case {"uniform": [low, high]} | {"int": [low, high]}:
            log, step = False, value.get("step", 1 if "int" in value else None)
        case {"loguniform": [low, high]}:
            log, step = True, value.get("step")
        case _:
            return
    if step is None and low == 0:
        yield make_range(high * ABOVE_ZERO, high, log)
    if step is None and math.floor(high) > math.ceil(low):
        low, high, step = math.ceil(low), math.floor(high), 1
        yield make_range(low, high, log, step)
    if step and low == 0 and high >= step:
        yield make_range(step, high, log, step)


def _validation_error(algorithm: str, key: str, value: Any) -> str | None:
    problems: list[SettingError] = []
    tree = space.parse(nested(key, value), ("params",), problems)
    try:
        for point in () if problems or any(space.ties(tree)) else ({}, *space.corners(tree)):
            ALGORITHMS[algorithm].params_type.model_validate(space.realise(tree, point))
    except ValidationError as error:
        problems = problems_of(error)
    return problems[0].message if problems else None
