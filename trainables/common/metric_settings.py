"""The `metrics`, `objective` and `constraints` sections of a study file."""

import re
from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Discriminator, Field, Tag, model_validator

from trainables.common.objective import EVALUATED, RETURNS
from trainables.common.settings import AnyCase, Real, Settings, suggest, validation_error

BUILT_IN = (*RETURNS, "success_rate", "eval_cut_episodes", "loss", "mean_max_q", "steps_per_second")
PPO_METRICS = ("value_loss", "policy_entropy", "approx_kl", "clip_fraction")
# The other keys and columns that a run's metrics are listed beside.
COLUMNS = (
    *("id", "trial", "state", "score", "steps", "seconds", "compile_seconds", "seed", "seeds"),
    *("origin", "reason", "best", "feasible", "episode_returns"),
)
Aggregate = Literal["sum", "mean", "last", "min", "max"]


class MetricConfig(Settings):
    short_key = "info"
    info: str = Field(min_length=1)
    per_episode: Annotated[Aggregate, AnyCase] = "sum"


class ObjectiveConfig(Settings):
    metric: str
    mode: Annotated[Literal["max", "min"], AnyCase] = "max"


class Limits(Settings):
    min: Real | None = None
    max: Real | None = None

    @classmethod
    def _expand(cls, data: Any) -> Any:
        if type(data) in (int, float):
            raise ValueError(f"needs a side. Write {{max: {data}}} or {{min: {data}}}")
        return data

    @model_validator(mode="after")
    def _can_be_kept(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("needs a limit, such as {max: 3.0} or {min: 100}")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("has its min above its max, so nothing can keep it. Swap them")
        return self


def _with_free_names(metrics: dict[str, MetricConfig]) -> dict[str, MetricConfig]:
    problems = []
    for name in metrics:
        if not re.fullmatch(r"\w[\w/-]*", name):
            problems.append(((name,), "must be named with letters, digits, _, - and /", name))
        elif name in (*BUILT_IN, *PPO_METRICS, *COLUMNS) or re.match(
            rf"{EVALUATED}|q_|task_\d", name
        ):
            problems.append(((name,), f"is a built-in name. Use another, such as my_{name}", name))
    if problems:
        raise validation_error("metrics", problems)
    return metrics


OwnMetrics = Annotated[dict[str, MetricConfig], AfterValidator(_with_free_names)]
Constraints = dict[str, Limits]
NameOrObjective = Annotated[
    Annotated[str, Tag("<name>")] | Annotated[ObjectiveConfig, Tag("<mapping>")],
    Discriminator(lambda value: "<mapping>" if isinstance(value, dict | Settings) else "<name>"),
]


def metric_names(algorithm: str, own: Collection[str]) -> list[str]:
    """The metrics of a training with these `metrics`."""
    return [
        *BUILT_IN,
        *PPO_METRICS * (algorithm == "ppo"),
        *own,
        *(EVALUATED + name for name in own),
    ]


def checked_objective(
    given: str | ObjectiveConfig, known: Collection[str]
) -> str | ObjectiveConfig:
    """A maximised objective becomes its bare name, so that each objective has one stored form."""
    if isinstance(given, str):
        return _known(given, known)
    metric = _known(given.metric, known)
    return metric if given.mode == "max" else ObjectiveConfig(metric=metric, mode="min")


def checked_constraints(given: Mapping[str, Limits], known: Collection[str]) -> Constraints:
    checked, problems = {}, []
    for name, limits in given.items():
        try:
            checked[_known(name, known)] = limits
        except ValueError as error:
            problems.append(((name,), str(error), name))
    if problems:
        raise validation_error("constraints", problems)
    return checked


def _known(name: str, known: Collection[str]) -> str:
    for spelling in (name, name.lower()):
        if spelling in known:
            return spelling
    fix = f"{suggest(name, known)} To take it from the environment's info, define it under metrics"
    if name.lower() in PPO_METRICS:
        fix = "Only the algorithm ppo reports it"
    raise ValueError(f"'{name}' is not a metric of this study. {fix}")
