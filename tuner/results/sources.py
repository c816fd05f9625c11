"""The keys of a study that name files of an earlier one: weights, or a dataset."""

import re
from collections.abc import Callable, Iterator
from typing import Any

Place = tuple[str, ...]


def sources(study: dict[str, Any]) -> Iterator[tuple[Place, str]]:
    """Each such key's path and value. An expert named as `module:attribute` is not a file."""
    prefill = study.get("prefill")
    named: dict[Place, Any] = {("start_from",): study.get("start_from"), ("prefill",): prefill}
    if isinstance(prefill, dict):
        named |= {("prefill", key): prefill.get(key) for key in ("dataset", "expert")}
    for place, name in named.items():
        if isinstance(name, str) and not re.fullmatch(r"[\w.]+:[\w.]+", name):
            yield place, name


def with_sources(study: dict[str, Any], rename: Callable[[str], str]) -> dict[str, Any]:
    for (key, *inner), name in list(sources(study)):
        study = study | {key: study[key] | {inner[0]: rename(name)} if inner else rename(name)}
    return study
