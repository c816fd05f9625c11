"""Reads the numbers that a study's `metrics` name from a step's `info`."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest
from statistics import fmean
from typing import Any

SKIPPED = "skipped_infos"
"""The `info` key under which frame skipping keeps the infos of a step's earlier frames."""

Readings = list[list[float | None]]
"""For each frame of a step, the value of each key, or None where `info` lacks it."""


class NotANumber(TypeError):
    pass


def read(info: Mapping[str, Any], keys: Sequence[str]) -> Readings:
    return [[_number(frame, key) for key in keys] for frame in (*info.get(SKIPPED, ()), info)]


def read_team(infos: Iterable[Mapping[str, Any]], keys: Sequence[str]) -> Readings:
    """Each value is the mean over the agents that give it, as a team's reward is."""
    frames = zip_longest(*(read(info, keys) for info in infos), fillvalue=[None] * len(keys))
    return [[_mean(values) for values in zip(*agents, strict=True)] for agents in frames]


def kept(info: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of `info` and the mappings in it, which an environment may reuse in its next step."""
    return {key: kept(one) if isinstance(one, dict) else one for key, one in info.items()}


def unbatched(info: Mapping[str, Any], index: int, size: int) -> dict[str, Any]:
    """One copy's part of a vector's `info`, in which `_KEY` marks the copies that gave `KEY`."""
    own = {}
    for key, value in info.items():
        is_mask = str(key).startswith("_") and key[1:] in info
        if is_mask or (f"_{key}" in info and not info[f"_{key}"][index]):
            continue
        if isinstance(value, Mapping):
            own[key] = unbatched(value, index, size)
        else:
            shape = [len(value)] if isinstance(value, list | tuple) else getattr(value, "shape", ())
            own[key] = value[index] if size in shape[:1] else value
    return own


def _mean(values: Iterable[float | None]) -> float | None:
    given = [value for value in values if value is not None]
    return fmean(given) if given else None


def _number(info: Mapping[str, Any], key: str) -> float | None:
    value: Any = info.get(key)
    if value is None and "." in key:
        value = info
        for part in key.split("."):
            value = value.get(part) if isinstance(value, Mapping) else None
    if value is None:
        return None
    try:
        if not isinstance(value, str | bytes):
            return float(value.item() if hasattr(value, "item") else value)
    except (TypeError, ValueError, RuntimeError):
        pass
    shown = " ".join(repr(value).split())[:60]
    raise NotANumber(f"info[{key!r}] is {shown}, and a metric needs one number")
