"""Suggests a wider range, as a study file would write it."""

import math
from collections.abc import Iterator
from typing import Any

from tuner.space.distributions import RANGES

SHARES = (1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 32, 1 / 100)  # of the range's width, on its own scale


def wider(written: dict[str, Any], end: float) -> Iterator[dict[str, Any]]:
    """The range with its end at 0 or 1 moved out, by ever less."""
    if "one_minus" in written:
        yield from ({"one_minus": inner} for inner in wider(written["one_minus"], end))
        return
    kind = next(kind for kind in RANGES if kind in written)
    bounds: list[float] = [float(bound) for bound in written[kind]]
    step = float(written.get("step", 1 if kind.endswith("int") else 0))
    other, bound = bounds if end else bounds[::-1]
    for share in SHARES:
        if kind.startswith("log"):
            reach = bound * (bound / other) ** share - bound
        else:
            reach = (bound - other) * share
        if step:  # whole steps, so that the old values remain
            moved = round(bound + math.copysign(math.ceil(abs(reach) / step) * step, reach), 12)
        else:
            moved = round(bound + reach, 1 - math.floor(math.log10(abs(reach))))
        ends = [int(one) if kind.endswith("int") else one for one in sorted((other, moved))]
        yield written | {kind: ends}
