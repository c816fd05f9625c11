"""The fields of the forms that enqueue a trial and edit a study, as the YAML that `--set` takes."""

import json
import sys
from functools import lru_cache
from io import StringIO
from typing import Any, NamedTuple

from ruamel.yaml import YAML

from tuner.core.key_paths import dotted, value_at
from tuner.results.record import StudyRecord
from tuner.results.trial_record import TrialRecord
from tuner.space import space
from tuner.space.plain import unescape

LIMITS = {"trials": "", "step_budget": "such as 3e6", "time_limit": "such as 90m"}


class Field(NamedTuple):
    key: str
    value: str
    hint: str = ""


def range_fields(record: StudyRecord) -> list[Field]:
    return [Field(dotted(path), _yaml(value_at(record.study, path))) for path in _searched(record)]


def limit_fields(record: StudyRecord) -> list[Field]:
    limits = dict(record.study)
    if seconds := limits.get("time_limit"):
        limits["time_limit"] = f"{seconds // 60:.0f}m" if seconds % 60 == 0 else f"{seconds:.9g}s"
    return [Field(key, _yaml(limits.get(key)), hint) for key, hint in LIMITS.items()]


def trial_fields(record: StudyRecord, like: TrialRecord | None = None) -> list[Field]:
    """Empty, or filled in with the values of the trial to vary."""
    config = like and unescape(like.config)
    return [
        Field(dotted(path), _yaml(value_at(config, path)), _yaml(value_at(record.study, path)))
        for path in _searched(record)
    ]


def _searched(record: StudyRecord) -> list[tuple[str | int, ...]]:
    keys = ("algorithm", "env", "params")
    trees = [space.parse(record.study.get(key), (key,), []) for key in keys]
    return [dimension.path for dimension in space.dimensions(trees)]


def _yaml(value: Any) -> str:
    return "" if value is None else _json_as_yaml(json.dumps(value))


@lru_cache(maxsize=1000)  # it takes a millisecond, for each field at each refresh
def _json_as_yaml(value: str) -> str:
    yaml, text = YAML(typ="safe", pure=True), StringIO()
    yaml.default_flow_style, yaml.width = True, sys.maxsize
    yaml.dump({"v": json.loads(value)}, text)  # as a lone scalar would get an end marker
    return text.getvalue().strip()[len("{v: ") : -1]
