"""The data that `assets/charts.js` draws."""

from collections.abc import Collection, Sequence
from functools import partial
from statistics import fmean
from typing import Any

from tuner.core import words
from tuner.report.analysis.importance import Importance
from tuner.report.analysis.outcome import Outcome
from tuner.report.analysis.parameters import Parameter
from tuner.report.analysis.stages import Stage, rungs_of
from tuner.report.analysis.tradeoffs import Tradeoff
from tuner.report.page.axes import axis
from tuner.results.trial_record import TrialRecord

MAX_TOTAL_POINTS, MAX_POINTS, MIN_POINTS = 40_000, 400, 4
MIN_TRIALS_IN_FIRST_VIEW = 20  # the page opens at the latest stage with this many scores
Points = list[tuple[int, float]]
Curve = Sequence[tuple[int, float | None]]


def study_data(outcome: Outcome) -> dict[str, Any]:
    return trial_data(outcome, range(len(outcome.record.trials))) | analysis_data(outcome)


def trial_data(outcome: Outcome, drawn: Collection[int]) -> dict[str, Any]:
    """Only the `drawn` trials have a curve."""
    record = outcome.record
    winner, baseline = outcome.winner, outcome.baseline_trial
    title = "winner" if record.confirmed else "best trial" if record.is_search else "training"
    contenders = [_contender(outcome, title), _contender(outcome, "baseline", of_baseline=True)]
    return {
        "objective": outcome.objective_in_words,
        "steps": record.study["steps"],
        "winner": winner and winner.id,
        "title": title,
        "baseline": baseline and baseline.id,
        "contenders": [one for one in contenders if one],
        "states": [trial.state for trial in record.trials],
        "curves": _curves(record.trials, drawn, [one.id for one in (winner, baseline) if one]),
        "rungs": rungs_of(record),
        "progress": [_progress(outcome)],
    }


def _tradeoff(outcome: Outcome, found: Tradeoff) -> dict[str, Any]:
    metric, (values, scores) = found.metric, zip(*found.points.values(), strict=True)
    return {
        "name": words.OBJECTIVES.get(metric.metric, metric.metric),
        "trials": list(found.points),
        "values": list(map(_rounded, values)),
        "scores": list(map(_rounded, scores)),
        "front": found.front,
        "broken": [trial for trial in found.points if outcome.record.trials[trial].violation],
        "bounds": [[bound.limit, bound.upper] for bound in metric.bounds],
    }


def analysis_data(outcome: Outcome) -> dict[str, Any]:
    record, stages = outcome.record, outcome.stages
    large = [i for i, stage in enumerate(stages) if len(stage.scores) >= MIN_TRIALS_IN_FIRST_VIEW]
    return {
        "axes": [axis(parameter, len(record.trials)) for parameter in outcome.parameters],
        "tradeoffs": [_tradeoff(outcome, one) for one in outcome.tradeoffs],
        "stage": max(large, default=0),
        "stages": list(map(partial(_stage, len(record.trials)), stages, outcome.importance)),
    }


def _stage(trials: int, stage: Stage, importance: Importance) -> dict[str, Any]:
    return {
        "trials": list(stage.scores),
        "scores": list(map(_rounded, stage.scores.values())),
        "axis": axis(Parameter(f"score at {stage.steps:,}", "linear", values=stage.scores), trials),
        "shares": [[one.name, one.share, one.chance] for one in importance.shares],
    }


def comparison_data(studies: Sequence[Outcome]) -> dict[str, Any]:
    objectives = {study.objective_in_words for study in studies}
    contenders = [_contender(study, study.label) for study in studies]
    return {
        "objective": objectives.pop() if len(objectives) == 1 else "score",
        "contenders": [one | {"study": index} for index, one in enumerate(contenders) if one],
        "progress": [_progress(study) | {"name": study.label} for study in studies],
    }


def _rounded(value: float) -> float:
    return float(f"{value:.6g}")


def _curves(
    trials: Sequence[TrialRecord], drawn: Collection[int], highlighted: Sequence[int]
) -> list[Any]:
    """Downsamples all curves by one factor, so that the page does not grow with the reports."""
    reports = sum(len(trials[trial].curve) for trial in drawn)
    share = min(1, MAX_TOTAL_POINTS / max(reports, 1))
    curves: list[Any] = [((), ())] * len(trials)
    for trial in drawn:
        curve = trials[trial].curve
        limit = MAX_POINTS if trial in highlighted else round(share * len(curve))
        curves[trial] = drawn_curve(curve, min(max(limit, MIN_POINTS), MAX_POINTS))
    return curves


def drawn_curve(curve: Curve, limit: int = MAX_POINTS) -> tuple[list[int], list[float]]:
    points = _downsampled(_scored(curve), limit)
    return [steps for steps, _ in points], [_rounded(score) for _, score in points]


def _scored(curve: Curve) -> Points:
    return [(steps, score) for steps, score in curve if score is not None]


def _downsampled(points: Points, limit: int) -> Points:
    """Keeps the first and the last point."""
    if len(points) <= limit:
        return points
    return [points[round(index * (len(points) - 1) / (limit - 1))] for index in range(limit)]


def _progress(outcome: Outcome) -> dict[str, Any]:
    """Of completed trials only, as other trials' scores are not final."""
    trials, best = outcome.progress
    return {
        "trials": [trial.id for trial in trials],
        "seconds": [_rounded(trial.ended_at or 0) for trial in trials],
        "scores": [trial.score for trial in trials],
        "best": best,
        "end": max((trial.ended_at or 0 for trial in outcome.record.trials), default=0),
    }


def _contender(outcome: Outcome, name: str, of_baseline: bool = False) -> dict[str, Any] | None:
    """A winner's or a baseline's score, and the learning curve of the runs behind that score."""
    result = outcome.baseline if of_baseline else outcome.score
    trial = outcome.baseline_trial if of_baseline else outcome.winner
    if result is None or trial is None:
        return None
    return {
        "name": name,
        "baseline": of_baseline,
        "confirmed": result.basis == "confirmed",
        "mean": result.mean,
        "label": words.number(result.mean),
        "interval": result.interval,
        "scores": result.scores or [],
        "curve": _band(outcome.runs_behind(trial, result)),
    }


def _band(runs: Sequence[TrialRecord]) -> dict[str, list[float]]:
    """The mean and the range, at the steps where every run has a score."""
    first, *others = [dict(_scored(run.curve)) for run in runs] or [{}]
    shared = [point for point in first.items() if all(point[0] in other for other in others)]
    steps = [at for at, _ in _downsampled(shared, MAX_POINTS)]
    scores = [[own[at] for own in (first, *others)] for at in steps]
    return {
        "steps": list(steps),
        "mean": [_rounded(fmean(each)) for each in scores],
        "low": [_rounded(min(each)) for each in scores],
        "high": [_rounded(max(each)) for each in scores],
    }
