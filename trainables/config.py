"""One complete configuration: a study file with nothing left to search."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

from pydantic import (
    BeforeValidator,
    Discriminator,
    Field,
    JsonValue,
    SerializeAsAny,
    Tag,
    ValidationInfo,
    field_validator,
    model_validator,
)

from trainables.algorithms import ALGORITHMS
from trainables.algorithms.params import Params
from trainables.common.metric_settings import (
    Constraints,
    NameOrObjective,
    OwnMetrics,
    checked_constraints,
    checked_objective,
    metric_names,
)
from trainables.common.objective import DEFAULT_METRIC, Objective, is_evaluated
from trainables.common.settings import (
    Count,
    Natural,
    NonNegative,
    Positive,
    Real,
    SettingError,
    Settings,
    Share,
    listed,
    suggest,
)
from trainables.envs.config import EnvConfig, TaskConfig
from trainables.own.params import OwnCodeParams, is_trainer, own_params

REPORTS = 20
MAX_STEPS_BETWEEN_REPORTS = 5_000


def _algorithm(value: Any) -> str:
    if isinstance(value, list):
        raise ValueError(f"is a list. To search over several, write {{choice: {value}}}")
    if ":" in str(value):
        try:
            is_trainer(str(value))
        except SettingError as error:
            raise ValueError(error.message) from None
        return str(value)
    name = str(value).lower()
    if name not in ALGORITHMS:
        fix = f"{suggest(name, ALGORITHMS)} For your own, write module:attribute"
        raise ValueError(f"unknown algorithm '{value}'. {fix}")
    return name


class EvalConfig(Settings):
    every: Count | None = None
    episodes: Count = 10
    epsilon: Share = 0.0
    max_steps: Count | None = None
    n_envs: Count | None = None


class SaveWeights(Settings):
    every: Count | None = None
    marks: Annotated[list[Real], BeforeValidator(listed)] = []


class Prefill(Settings):
    dataset: str | None = None
    expert: str | None = None
    steps: Count | None = None
    epsilon: Share = 0.1

    @classmethod
    def _expand(cls, data: Any) -> Any:
        if not isinstance(data, str):
            return data
        return {"dataset" if data.endswith(".npz") else "expert": data}

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if bool(self.dataset) == bool(self.expert):
            raise ValueError("needs either a dataset or an expert")
        return self


class Resources(Settings):
    cpu: Positive = 1.0
    gpu: NonNegative | None = None

    @field_validator("cpu", "gpu")
    @classmethod
    def _whole_above_one(cls, value: float | None) -> float | None:
        if value is not None and value > 1 and value != int(value):
            raise ValueError("must be a fraction below 1 or a whole number")
        return value

    @property
    def threads(self) -> int:
        return max(1, int(self.cpu))


EnvOrTasks = Annotated[
    Annotated[EnvConfig, Tag("<one>")]
    | Annotated[list[TaskConfig], Field(min_length=1), Tag("<list>")],
    Discriminator(lambda value: "<list>" if isinstance(value, list) else "<one>"),
]


class TrainingConfig(Settings):
    algorithm: Annotated[str, BeforeValidator(_algorithm)]
    env: EnvOrTasks
    steps: Count
    seed: Natural = 0
    seeds: Count = 1
    metrics: OwnMetrics | None = None
    objective: NameOrObjective = DEFAULT_METRIC
    """As it is stored. Read it through `scoring`."""
    constraints: Constraints | None = None
    eval: EvalConfig = EvalConfig()
    eval_env: EnvConfig | None = None
    test_kwargs: dict[str, JsonValue] | None = None
    """These override the kwargs of `eval_env` for the seeds that give the reported score."""
    start_from: str | None = None
    prefill: Prefill | None = None
    save_weights: SaveWeights | None = None
    target_score: Real | None = None
    compile: bool = False
    resources: Resources = Resources()
    params: SerializeAsAny[Params] = Field(default=None, validate_default=True)

    @field_validator("params", mode="wrap")
    @classmethod
    def _validate_params(cls, value: Any, _handler: Any, info: ValidationInfo) -> Any:
        if "algorithm" not in info.data:
            return None  # the algorithm's own error is the one to report
        name, given = info.data["algorithm"], {} if value is None else value
        if name not in ALGORITHMS:
            return own_params(name, given)
        return ALGORITHMS[name].params_type.model_validate(given)

    @field_validator("objective", "constraints")
    @classmethod
    def _names_a_metric(cls, value: Any, info: ValidationInfo) -> Any:
        if "metrics" not in info.data or value is None:
            return value  # the error in `metrics` is the one to report
        algorithm = info.data.get("algorithm", "ppo")  # a misspelt one may have meant it
        check: Any = checked_objective if info.field_name == "objective" else checked_constraints
        return check(value, metric_names(algorithm, info.data["metrics"] or ()))

    @property
    def scoring(self) -> Objective:
        return Objective.of(self.model_dump(include={"objective", "constraints"}))

    @property
    def title(self) -> str:
        """What is trained, such as "dqn on CartPole-v1"."""
        return f"{self.algorithm} on {', '.join(env.id for env in self.envs)}"

    @property
    def whole_trainer(self) -> bool:
        return isinstance(self.params, OwnCodeParams) and self.params.whole

    @property
    def tasks(self) -> list[TaskConfig]:
        """Empty unless `env` is a list."""
        return self.env if isinstance(self.env, list) else []

    @property
    def envs(self) -> Sequence[EnvConfig]:
        return self.env if isinstance(self.env, list) else [self.env]

    @property
    def first_env(self) -> EnvConfig:
        return self.envs[0]

    @property
    def evaluated_env(self) -> EnvConfig:
        env, masks = self.eval_env or self.first_env, self.first_env.action_mask
        return env if env.action_mask == masks else env.model_copy(update={"action_mask": masks})

    def by_task(self) -> list[Self]:
        """This configuration for each of its tasks alone."""
        return [self.model_copy(update={"env": task.env_config()}) for task in self.tasks]

    @property
    def seed_list(self) -> list[int]:
        return list(range(self.seed, self.seed + self.seeds))

    @property
    def scored_by_evaluation(self) -> bool:
        return is_evaluated(self.scoring.metric)

    @property
    def report_every(self) -> int:
        """Counted in steps, never in seconds, so that a search and a retraining agree."""
        even = -(-self.steps // REPORTS)
        if self.scoring.needs_evaluation:
            return self.eval.every or even
        return min(even, MAX_STEPS_BETWEEN_REPORTS)

    @property
    def eval_every(self) -> int:
        at_each_report = self.scoring.needs_evaluation
        return self.eval.every or (self.report_every if at_each_report else self.steps)

    @property
    def save_every(self) -> int:
        return (self.save_weights and self.save_weights.every) or self.steps

    @property
    def first_update(self) -> int:
        """The step count at which the first update is made, or at the earliest can be."""
        params = self.params
        n_envs = (env.n_envs for env in self.envs)
        cycles = [1] if params.episodes_per_round else map(params.steps_per_round, n_envs)
        return max((params.warm_up_steps // cycle + 1) * cycle for cycle in cycles)

    @property
    def total_updates(self) -> int:
        cycle = self.params.steps_per_round(self.first_env.n_envs)
        rounds = max(0, (self.steps - self.first_update) // cycle + 1)
        return rounds * self.params.updates_after(cycle)

    def as_study(self) -> dict[str, Any]:
        """The keys of a study file that trains exactly this."""
        data = self.model_dump(mode="json", exclude_none=True)
        return data | {"params": self.params.model_dump(mode="json")}
