"""A configuration that a user's script trains: `command` and `read` stand for the rest."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Tag,
    ValidationError,
    field_validator,
    model_validator,
)

from trainables.algorithms.params import Params
from trainables.common import command_line
from trainables.common.command_line import RESERVED, Command
from trainables.common.metric_settings import ObjectiveConfig, checked_objective
from trainables.common.objective import DEFAULT_METRIC
from trainables.common.settings import KeyPath, suggest, validation_error
from trainables.config import EnvOrTasks, TrainingConfig
from trainables.script.read import AVERAGES, SCORE, SCRIPT_SCORE, Read, as_text

SHARED_KEYS = {
    *("command", "read", "steps", "seed", "seeds", "objective", "constraints", "target_score"),
    *("compile", "resources", "params"),
}
"""The other keys of a `TrainingConfig` need an algorithm or an environment."""


def _splittable(command: Command) -> Command:
    try:
        words = command_line.split(command)
    except ValueError as error:
        raise ValueError(f"cannot be split: {str(error).lower()}. Check its quotes") from None
    if not any(words[:1]):
        raise ValueError("is empty. Write one like: python train.py --lr {lr} --seed {seed}")
    return command


AnyCommand = Annotated[
    Annotated[str, Tag("<text>")]
    | Annotated[list[Annotated[str, BeforeValidator(as_text)]], Tag("<list>")],
    Discriminator(lambda value: "<list>" if isinstance(value, list) else "<text>"),
    AfterValidator(_splittable),
]


class ScriptParams(Params):
    """Any keys and values, as only the script knows what they mean."""

    model_config = ConfigDict(extra="allow")


class ScriptConfig(TrainingConfig):
    """To the rest of the tuner it is a training with no environment, which learns from step 1."""

    algorithm: str = "script"
    env: EnvOrTasks = []
    command: AnyCommand
    read: Read

    @classmethod
    def _expand(cls, data: Any) -> Any:
        """Fills in the objective, which depends on `read`."""
        if not isinstance(data, dict):
            return data
        default, given = DEFAULT_METRIC, data.get("objective")
        with suppress(ValidationError):
            default = SCORE if Read.model_validate(data.get("read")).value == SCORE else default
        objective = {"metric": default} | given if isinstance(given, dict) else given or default
        metric = objective["metric"] if isinstance(objective, dict) else objective
        if metric != SCORE and default == SCORE and isinstance(data.get("constraints"), dict):
            bounds = data["constraints"].items()
            data = data | {"constraints": {SCRIPT_SCORE if k == SCORE else k: v for k, v in bounds}}
        return data | {"objective": objective}

    @field_validator(*TrainingConfig.model_fields.keys() - SHARED_KEYS, mode="before")
    @classmethod
    def _refuse(cls, _value: Any) -> Any:
        raise ValueError("has no effect beside command, as the script does all that. Remove it")

    @field_validator("params", mode="wrap")
    @classmethod
    def _validate_params(cls, value: Any, _handler: Any, _info: Any) -> Any:
        return ScriptParams.model_validate({} if value is None else value)

    @field_validator("objective", "constraints")
    @classmethod
    def _names_a_metric(cls, value: Any, _info: Any) -> Any:
        """Only gives an objective its stored form. The names are checked once `read` is known."""
        is_mapping = isinstance(value, ObjectiveConfig)
        return checked_objective(value, [value.metric]) if is_mapping else value

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if problems := [*self._placeholder_problems(), *self._metric_problems()]:
            raise validation_error("script", [(path, text, None) for path, text in problems])
        return self

    def _placeholder_problems(self) -> list[tuple[KeyPath, str]]:
        params, used = self.params.model_dump(), command_line.keys(self.command)
        known = command_line.values_of({"params": params, "steps": 0}, 0, Path())
        literal = "For the braces themselves, double them"
        problems: list[tuple[KeyPath, str]] = [
            (("command",), f"{{{key}}} is not a key of params. {suggest(key, known)} {literal}")
            for key in used
            if key not in known
        ]
        if self.read.tensorboard and "dir" not in used:
            problems.append((("command",), "must give {dir} to the script, for its event files"))
        if "\\u0000" in json.dumps(self.command):
            problems.append((("command",), "holds a NUL, which no argument can. Remove it"))
        for key, value in params.items():
            if key in RESERVED:
                problems.append((("params", key), f"the tuner sets {{{key}}}. Remove or rename it"))
            elif not _is_plain(value):
                problems.append(
                    (("params", key), "holds a NUL or no finite number. Write it as text")
                )
        return problems

    def _metric_problems(self) -> list[tuple[KeyPath, str]]:
        known, scoring = self.metric_names, self.scoring
        named: dict[KeyPath, str] = {("constraints", name): name for name in scoring.constrained}
        return [
            (path, f"'{name}' is not a metric that read gives. {suggest(name, known)}")
            for path, name in (named | {("objective",): scoring.metric}).items()
            if name not in known
        ]

    @property
    def metric_names(self) -> list[str]:
        own_score = SCORE if self.scoring.metric == SCORE else SCRIPT_SCORE
        return [*([own_score] if self.read.value == SCORE else AVERAGES), *self.read.own_metrics]

    @property
    def title(self) -> str:
        return command_line.title(self.command)

    def unused_params(self, also_used: Iterable[str] = ()) -> list[str]:
        """The dotted keys whose values never reach the script."""
        values = command_line.values_of(self.as_study(), 0, Path())
        used = tuple(f"{key}." for key in (*command_line.keys(self.command), *RESERVED, *also_used))
        leaves = (key for key, value in values.items() if not isinstance(value, dict))
        whole = (key for key in leaves if f"{key}." not in used)
        return [key for key in whole if key in self.params.model_dump() or not key.startswith(used)]

    @property
    def first_update(self) -> int:
        return 1

    @property
    def total_updates(self) -> int:
        return 0

    def as_study(self) -> dict[str, Any]:
        data = super().as_study()
        keys = dict.fromkeys(("command", "read", *data))
        return {key: data[key] for key in keys if key in SHARED_KEYS}


def config_of(data: dict[str, Any]) -> TrainingConfig:
    """Validates the training keys of any study."""
    return (ScriptConfig if is_script(data) else TrainingConfig).model_validate(data)


def is_script(data: dict[str, Any]) -> bool:
    return "command" in data or "read" in data


def _is_plain(value: Any) -> bool:
    with suppress(ValueError):
        return "\\u0000" not in json.dumps(value, allow_nan=False)
    return False
