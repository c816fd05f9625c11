"""What a study optimises: a metric, its direction, and the bounds that other metrics must keep."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

DEFAULT_METRIC = "last_10_average_returns"
RETURNS = (
    DEFAULT_METRIC,
    "last_100_average_returns",
    "best_last_10_average_returns",
    "best_last_100_average_returns",
    "eval_return",
    "area_under_curve",
)
EVALUATED = "eval_"
"""The prefix of an own metric's mean in evaluation."""

Values = Mapping[str, float | None]


def is_evaluated(metric: str) -> bool:
    """Whether `metric` comes from evaluating the greedy policy, and not from training."""
    return metric == "success_rate" or metric.startswith(EVALUATED)


@dataclass(frozen=True)
class Bound:
    """One side of a constraint. The limit itself is allowed."""

    metric: str
    limit: float
    upper: bool

    def margin(self, metrics: Values) -> float:
        """How far within the bound the metric is: negative beyond it, and -inf without a value."""
        if (value := metrics.get(self.metric)) is None:
            return -math.inf
        return self.limit - value if self.upper else value - self.limit

    def __str__(self) -> str:
        return f"{self.metric} {'<=' if self.upper else '>='} {self.limit:,.12g}"


@dataclass(frozen=True)
class Objective:
    metric: str
    maximize: bool = True
    bounds: tuple[Bound, ...] = ()

    @classmethod
    def of(cls, study: Mapping[str, Any]) -> Self:
        """From the validated `objective` and `constraints` of a study or a trial, as plain data."""
        given = study.get("objective", DEFAULT_METRIC)
        given = given if isinstance(given, dict) else {"metric": given}
        bounds = tuple(
            Bound(metric, limits[side], side == "max")
            for metric, limits in (study.get("constraints") or {}).items()
            for side in ("min", "max")
            if limits.get(side) is not None
        )
        return cls(given["metric"], given.get("mode") != "min", bounds)

    @property
    def constrained(self) -> list[str]:
        """The metrics that have a bound."""
        return list(dict.fromkeys(bound.metric for bound in self.bounds))

    @property
    def needs_evaluation(self) -> bool:
        """Whether trials cannot be compared without evaluating them."""
        return any(map(is_evaluated, (self.metric, *self.constrained)))

    @property
    def mode(self) -> str:
        return "max" if self.maximize else "min"

    def __str__(self) -> str:
        return self.metric if self.maximize else f"{self.metric} (minimised)"

    def key(self, score: float | None) -> float:
        """The sort key of a score: higher is better in either direction, and no score is worst.

        Compare scores only through this, and show users the scores themselves.
        """
        if score is None:
            return -math.inf
        return score if self.maximize else -score

    def has_reached(self, target: float, metrics: Values) -> bool:
        """Whether the score is as good as `target`, with every constraint kept."""
        return self.key(metrics.get("score")) >= self.key(target) and not self.broken(metrics)

    def broken(self, metrics: Values) -> list[Bound]:
        """A metric without a value does not keep its bounds."""
        return [bound for bound in self.bounds if bound.margin(metrics) < 0]

    def violation(self, metrics: Values) -> float:
        """The sum of the excesses over the bounds, each as a share of its limit. 0 if all are kept.

        A lower violation ranks first, whatever the scores.
        """
        return sum(-one.margin(metrics) / (abs(one.limit) or 1) for one in self.broken(metrics))
