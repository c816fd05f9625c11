"""The keys of a study file that concern the search. The rest are `TrainingConfig`'s."""

import re
from typing import Annotated, Any, Literal
from urllib.parse import parse_qsl, urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from trainables.common.settings import (
    AnyCase,
    Count,
    OneOf,
    Positive,
    Settings,
    Switch,
    listed,
    suggest,
)
from trainables.common.store import S3_OPTIONS, is_s3
from trainables.script.config import ScriptConfig
from tuner.schedule import SCHEDULERS
from tuner.schedule.base import SchedulerConfig
from tuner.search import SEARCHERS
from tuner.search.base import SearcherConfig
from tuner.study.schema.confirm import ConfirmConfig

UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def _seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text, part = value.lower().replace(" ", ""), r"(\d+(?:\.\d+)?)([smhd])"
    if not re.fullmatch(f"({part})+", text):
        raise ValueError(f"'{value}' is not a duration. Write one like 90s, 45m or 10h")
    return sum(float(number) * UNITS[unit] for number, unit in re.findall(part, text))


Duration = Annotated[Positive, BeforeValidator(_seconds)]
AnySearcher = Annotated[SearcherConfig, OneOf(SEARCHERS, "tpe")]
AnyScheduler = Annotated[SchedulerConfig, OneOf(SCHEDULERS, "asha")]


def _storage(address: str) -> str:
    if not is_s3(address):
        if not address.strip() or "://" in address or "\0" in address:
            raise ValueError("must be a folder that every node shares, or s3://bucket/prefix")
        return address
    parts = urlsplit(address)
    if "@" in address or not parts.netloc:
        raise ValueError(
            "must be s3://bucket/prefix. Keys go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "
            "as this address is kept in the study's folder"
        )
    for option, _ in parse_qsl(parts.query):
        if option not in S3_OPTIONS:
            raise ValueError(f"has the unknown option '{option}'. {suggest(option, S3_OPTIONS)}")
    return address


def _pack(value: Any) -> Any:
    if isinstance(value, bool) or str(value).lower() == "auto":
        return "auto" if value else 1
    try:
        return TypeAdapter(Count).validate_python(value)
    except ValidationError:
        raise ValueError("must be auto, or how many runs may share a model: 1 or more") from None


class Wandb(Settings):
    project: str | None = None
    entity: str | None = None
    offline: bool = False

    @classmethod
    def _expand(cls, data: Any) -> Any:
        return {"project": data} if isinstance(data, str) else data


class SearchSettings(Settings):
    name: str
    trials: Count | None = None
    time_limit: Duration | None = None
    step_budget: Count | None = None
    search: AnySearcher = SEARCHERS["tpe"](name="tpe")
    scheduler: AnyScheduler = SCHEDULERS["asha"](name="asha")
    require: Annotated[list[str], BeforeValidator(listed)] = []
    baseline: dict[str, Any] | None = {}
    """None for no baseline."""
    confirm: ConfirmConfig | None = ConfirmConfig()
    """None for no confirmation."""
    warm_start: Annotated[list[str], BeforeValidator(listed)] = []
    wandb: Annotated[Wandb | None, Switch] = None
    storage: Annotated[str, AfterValidator(_storage)] | None = None
    checkpoint_every: Duration | None = None
    step_timeout: Duration | None = None
    max_concurrent: Count | None = None
    pack: Annotated[Literal["auto"] | int, BeforeValidator(_pack)] = "auto"
    evidence: dict[str, Any] | None = None
    """An export's record of its confirmation. It has no effect."""
    compile: Annotated[Literal["auto", True, False], AnyCase] = "auto"
    import_path: Annotated[list[str], BeforeValidator(listed)] = []

    @classmethod
    def _explain_unknown(cls, key: str) -> str:
        return f"unknown key. {suggest(key, {*cls.model_fields, *ScriptConfig.model_fields})}"

    @field_validator("name", mode="before")
    @classmethod
    def _names_one_folder(cls, value: Any) -> str:
        name = "" if value is None else str(value)
        if not name.strip(". ") or re.search(r"[/\\\x00-\x1f]", name):
            raise ValueError("must be the name of one folder, with no slash. Use --out for a path")
        return name

    @field_validator("baseline", "confirm", mode="before")
    @classmethod
    def _on_by_default(cls, value: Any, info: ValidationInfo) -> Any:
        if value is None or isinstance(value, bool):
            return None if value is False else {}
        if not isinstance(value, dict):
            example = "{top: 3, seeds: 5}" if info.field_name == "confirm" else "{gamma: 0.98}"
            raise ValueError(f"must be true, false, or a mapping such as {example}")
        return value
