"""Each seed's final score on each task, and on a scale that all tasks share."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from trainables.common.objective import Objective
from tuner.core import words
from tuner.report.compare.pairwise import fresh_scores
from tuner.report.figures.entries import Entry
from tuner.results.score_range import seen_range

RETURNS = words.OBJECTIVES.keys() - {"success_rate"}  # what an environment's `score_range` is of


class SeedScore(NamedTuple):
    task: str
    method: str
    score: float
    normalised: float
    """0 at `worst` and 1 at `best`."""
    worst: float
    best: float


class _Sample(NamedTuple):
    task: str
    scores: list[float]
    ends: Sequence[float]
    """The task's `score_range`, or else the range that the study has seen."""
    objective: Objective


def seed_scores(entries: Sequence[Entry]) -> list[SeedScore]:
    """Leaves out scores that chose a winner, and those of a single seed."""
    pooled: dict[str, dict[str, list[_Sample]]] = defaultdict(lambda: defaultdict(list))
    for entry in (entry for entry in entries if entry.is_unbiased):
        for sample in (sample for sample in _samples(entry) if len(sample.scores) > 1):
            if sample not in (own := pooled[sample.task][entry.method]):  # as in a study's copy
                own.append(sample)
    found = []
    for task, methods in pooled.items():
        samples = [sample for own in methods.values() for sample in own]
        objective = samples[0].objective
        worst, *_, best = sorted((end for one in samples for end in one.ends), key=objective.key)
        width = best - worst or objective.key(1.0)
        found += [
            SeedScore(task, method, score, (score - worst) / width, worst, best)
            for method, own in methods.items()
            for sample in own
            for score in sample.scores
        ]
    return found


def on_shared_tasks(scores: Sequence[SeedScore]) -> list[SeedScore]:
    """Keeps the tasks that every method has, as a mean over other tasks would not compare."""
    methods = defaultdict(set)
    for one in scores:
        methods[one.task].add(one.method)
    everyone = {one.method for one in scores}
    return [one for one in scores if methods[one.task] == everyone]


def _samples(entry: Entry) -> Iterator[_Sample]:
    """One for the study, or one for each task of a confirmed study of several."""
    record, env = entry.outcome.record, entry.trial.config.get("env")
    objective = record.objective
    if not (isinstance(env, list) and entry.score.scores):
        scores = entry.score.scores if entry.is_baseline else fresh_scores(entry.outcome)
        ends = _given_range(env, objective) or [*seen_range(record), *(scores or ())]
        yield _Sample(entry.task, scores or [], ends, objective)
        return
    names = [str(task["id"]) for task in env]
    for index, name in enumerate(names):
        metric = f"task_{index}_score"
        seen = [y for run in record.all_runs if (y := run.metrics.get(metric)) is not None]
        scores = [y for run in entry.runs if (y := run.metrics.get(metric)) is not None]
        if scores:
            scores += [min(seen, key=objective.key)] * (len(entry.score.scores) - len(scores))
        task = name if names.count(name) == 1 else f"{name} (task {index})"
        yield _Sample(task, scores, _given_range(env[index], objective) or seen, objective)


def _given_range(env: Any, objective: Objective) -> Sequence[float] | None:
    return env.get("score_range") if isinstance(env, dict) and objective.metric in RETURNS else None
