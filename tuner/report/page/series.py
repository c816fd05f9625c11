"""The numbers that the charts draw."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from tuner.core import words
from tuner.report.analysis.analysis import Analysis
from tuner.report.analysis.outcome import Figure, Outcome, baseline_of
from tuner.results.trial_record import TrialRecord

POINTS_IN_ALL, MAX_POINTS, MIN_POINTS = 40_000, 400, 4
Points = list[tuple[int, float]]


def short(value: float) -> float:
    return float(f"{value:.6g}")


def curves(trials: Sequence[TrialRecord], foremost: Sequence[int]) -> list[Any]:
    """Thinned by one factor, so that neither the page nor its drawing grows with the reports."""
    reports = sum(len(trial.curve) for trial in trials)
    share = min(1, POINTS_IN_ALL / max(reports, 1))
    drawn = []
    for trial in trials:
        most = MAX_POINTS if trial.id in foremost else round(share * len(trial.curve))
        points = _thinned(_scored(trial), min(max(most, MIN_POINTS), MAX_POINTS))
        drawn.append([[steps for steps, _ in points], [short(score) for _, score in points]])
    return drawn


def _scored(trial: TrialRecord) -> Points:
    return [(steps, score) for steps, score in trial.curve if score is not None]


def _thinned(points: Points, most: int) -> Points:
    """The first and the last stay."""
    if len(points) <= most:
        return points
    return [points[round(index * (len(points) - 1) / (most - 1))] for index in range(most)]


def progress(findings: Analysis) -> dict[str, Any]:
    """Completed trials in the order in which they ended: the others' scores are of fewer steps."""
    ended = findings.timeline.ended
    done = [trial for trial in findings.record.trials if trial.outcome is not None]
    done.sort(key=lambda trial: ended[trial.id])
    return {
        "trials": [trial.id for trial in done],
        "seconds": [short(ended[trial.id]) for trial in done],
        "scores": [trial.score for trial in done],
        "end": max(ended.values(), default=0),
    }


def contender(outcome: Outcome, name: str, of_baseline: bool = False) -> dict[str, Any] | None:
    """A winner or a baseline: its figure, and the curve of the very runs that make it."""
    figure = outcome.baseline if of_baseline else outcome.figure
    trial = baseline_of(outcome.record) if of_baseline else outcome.winner
    if figure is None or trial is None:
        return None
    return {
        "name": name,
        "baseline": of_baseline,
        "confirmed": figure.basis == "confirmed",
        "mean": figure.mean,
        "label": words.number(figure.mean),
        "interval": figure.interval,
        "scores": figure.scores or [],
        "curve": _band(_runs(outcome, trial, figure)),
    }


def _runs(outcome: Outcome, trial: TrialRecord, figure: Figure) -> list[TrialRecord]:
    if figure.basis != "confirmed":
        return [trial]
    runs = [trial, *(run for run in outcome.record.confirmation_runs if run.of == trial.id)]
    return [run for run in runs if run.seeds[0] in figure.seeds and run.outcome is not None]


def _band(runs: Sequence[TrialRecord]) -> dict[str, list[float]]:
    """The mean and the range, at the steps where every run has a score."""
    first, *others = [dict(_scored(run)) for run in runs] or [{}]
    shared = [point for point in first.items() if all(point[0] in other for other in others)]
    steps = [at for at, _ in _thinned(shared, MAX_POINTS)]
    scores = [[own[at] for own in (first, *others)] for at in steps]
    return {
        "steps": list(steps),
        "mean": [short(fmean(each)) for each in scores],
        "low": [short(min(each)) for each in scores],
        "high": [short(max(each)) for each in scores],
    }
