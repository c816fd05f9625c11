"""The points of the learning curves, and of the best score against the cost of tuning."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tuner.core.statistics import CONFIDENCE, t_quantile
from tuner.report.figures.entries import Entry
from tuner.results import events, recovery
from tuner.results.reader import read_curves

Curve = list[tuple[int, float]]


class CurvePoint(NamedTuple):
    task: str
    method: str
    steps: int
    mean: float
    low: float | None
    high: float | None
    seeds: int


class CostPoint(NamedTuple):
    task: str
    method: str
    study: str
    trial: int | None
    """The trial that has just completed. None at the end of the search."""
    search_steps: int
    seconds: float
    score: float | None
    best: float


def learning_curves(entries: Sequence[Entry]) -> Iterator[CurvePoint]:
    """The mean over seeds with Student's interval. A run that ended early keeps its last score."""
    groups: dict[tuple[str, str], list[Curve]] = defaultdict(list)
    for entry in entries:
        pooled = groups[entry.task, entry.method]
        earlier = list(pooled)  # a copy of a study adds no evidence
        pooled += [curve for curve in _seed_curves(entry) if curve and curve not in earlier]
    for (task, method), curves in ((key, own) for key, own in groups.items() if own):
        start, count = max(curve[0][0] for curve in curves), len(curves)
        steps = [at for at, _ in max(curves, key=lambda curve: curve[-1][0]) if at >= start]
        scores = np.array([np.interp(steps, *np.transpose(curve)) for curve in curves])
        factor = t_quantile((1 + CONFIDENCE) / 2, count - 1) / math.sqrt(count)
        for at, own in zip(steps, scores.T, strict=True):
            mean = float(own.mean())
            reach = factor * float(own.std(ddof=1)) if count > 1 else None
            low, high = (None, None) if reach is None else (mean - reach, mean + reach)
            yield CurvePoint(task, method, at, mean, low, high, count)


def _seed_curves(entry: Entry) -> list[Curve]:
    if all(len(run.seeds) == 1 for run in entry.runs):
        return [[(at, y) for at, y in run.curve if y is not None] for run in entry.runs]
    by_seed: dict[int | None, dict[int, float]] = defaultdict(dict)
    for row in read_curves(entry.outcome.record.folder):
        if row["trial"] == entry.trial.id and row["score"] is not None:
            by_seed[row["seed"]][row["steps"]] = row["score"]
    return [sorted(curve.items()) for curve in by_seed.values()]


def tuning_costs(entries: Sequence[Entry]) -> Iterator[CostPoint]:
    for entry in entries:
        record = entry.outcome.record
        if entry.is_baseline or not record.is_search:
            continue
        names, (spent_at, total) = (entry.task, entry.method, entry.outcome.label), _spent(entry)
        trials, best = entry.outcome.progress
        for trial, score in zip(trials, best, strict=True):
            if score is not None:
                cost = (spent_at[trial.id], trial.ended_at or 0.0)
                yield CostPoint(*names, trial.id, *cost, trial.score, score)
        if best and best[-1] is not None:
            seconds = max(trial.ended_at or 0.0 for trial in record.trials)
            yield CostPoint(*names, None, total, seconds, None, best[-1])


def _spent(entry: Entry) -> tuple[dict[int, int], int]:
    """The steps that all trials had taken when each one ended, and in the end."""
    record, total, at_end = entry.outcome.record, 0, {}
    reached = [0] * len(record.trials)
    for event in recovery.recovered_events(record.folder):
        match event:  # a running study may have added trials since `record` was read
            case events.Reported(run=int(trial)) if trial < len(reached):
                total += max(0, event.steps - reached[trial]) * record.trials[trial].models
                reached[trial] = max(event.steps, reached[trial])
            case events.Ended(run=int(trial)):
                at_end[trial] = total
    return at_end, total
