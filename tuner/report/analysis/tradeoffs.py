"""Sets each of a study's metrics against its objective, with the front of best trade-offs."""

from dataclasses import dataclass
from statistics import covariance

from trainables.common.objective import DEFAULT_METRIC, RETURNS, Objective, is_evaluated
from tuner.results.own_metrics import own_metrics
from tuner.results.record import StudyRecord


@dataclass(frozen=True)
class Tradeoff:
    metric: Objective
    """Its direction, and its own bounds."""
    assumed: bool
    """Whether the study leaves the direction open. It is then the one that costs score."""
    points: dict[int, tuple[float, float]]
    """The metric and the score of each completed trial. Other trials' values are not final."""
    front: list[int]
    """The trials that no other beats in one without losing in the other, from the best score on."""


def tradeoffs_of(record: StudyRecord) -> list[Tradeoff]:
    found = (_tradeoff(record, name) for name in compared_metrics(record))
    return [one for one in found if one.points]


def compared_metrics(record: StudyRecord) -> list[str]:
    """Those with a constraint, then the study's own and a return, measured as the objective is."""
    objective = record.objective
    evaluated = is_evaluated(objective.metric)
    names = own_metrics(record, evaluated)
    if not {objective.metric, *objective.constrained} & {*RETURNS, "success_rate"}:
        names.append("eval_return" if evaluated else DEFAULT_METRIC)
    return [
        one for one in dict.fromkeys((*objective.constrained, *names)) if one != objective.metric
    ]


def _tradeoff(record: StudyRecord, name: str) -> Tradeoff:
    objective = record.objective
    points = {
        trial.id: (value, trial.outcome)
        for trial in record.trials
        if trial.outcome is not None and (value := trial.metrics.get(name)) is not None
    }
    bounds = tuple(bound for bound in objective.bounds if bound.metric == name)
    assumed = len(bounds) != 1 and name not in (*RETURNS, "success_rate")
    maximize = not bounds[0].upper if len(bounds) == 1 else True
    if assumed and len(points) > 1:
        values, scores = zip(*points.values(), strict=True)
        maximize = covariance(values, list(map(objective.key, scores))) < 0
    metric = Objective(name, maximize, bounds)
    keys = {
        one: (objective.key(score), metric.key(value)) for one, (value, score) in points.items()
    }
    front: list[int] = []
    for trial in sorted(keys, key=keys.__getitem__, reverse=True):
        if not front or keys[trial][1] > keys[front[-1]][1]:
            front.append(trial)
    return Tradeoff(metric, assumed, points, front)
