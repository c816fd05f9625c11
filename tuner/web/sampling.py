"""Picks the trials of a large study that the charts draw, as a browser is slow with thousands."""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from tuner.report.analysis.outcome import Outcome

MAX_DRAWN = 300  # of a study with more trials, only these are drawn:
MAX_SAMPLE, BEST, LATEST = 150, 20, 20


def drawn_trials(outcome: Outcome, wanted: Iterable[int] = ()) -> Collection[int]:
    """The best, the latest and an even sample, which changes little from refresh to refresh."""
    every = range(len(outcome.record.trials))
    if len(every) <= MAX_DRAWN:
        return every
    best = (trial.id for trial in outcome.record.best_trials()[:BEST])
    return {*_sample(every), *best, *every[-LATEST:], *_marked(outcome), *wanted}


def thinned_progress(progress: dict[str, Any], drawn: Collection[int]) -> dict[str, Any]:
    """Keeps every trial that improved on the best score too, so that its line stays exact."""
    best = progress["best"]
    kept = [
        index
        for index, trial in enumerate(progress["trials"])
        if trial in drawn or index == 0 or best[index] != best[index - 1]
    ]
    columns = {name: own for name, own in progress.items() if isinstance(own, list)}
    return progress | {name: [own[index] for index in kept] for name, own in columns.items()}


def thinned_analysis(data: dict[str, Any], outcome: Outcome) -> dict[str, Any]:
    """`chart_data.analysis_data`, with fewer trials in each stage and trade-off."""
    stages, marked = [], _marked(outcome)
    for stage in data["stages"]:
        worst_first = stage["trials"]
        kept = {*_sample(sorted(worst_first)), *worst_first[-BEST:], *marked}
        scores = {t: y for t, y in zip(worst_first, stage["scores"], strict=True) if t in kept}
        axis = _thinned_axis(stage["axis"], scores)
        stages.append(stage | {"trials": [*scores], "scores": [*scores.values()], "axis": axis})
    trials = {trial for stage in stages for trial in stage["trials"]}
    return data | {
        "stages": stages,
        "axes": [_thinned_axis(one, trials) for one in data["axes"]],
        "tradeoffs": [_thinned_tradeoff(one, marked) for one in data["tradeoffs"]],
    }


def _thinned_tradeoff(tradeoff: dict[str, Any], marked: Iterable[int]) -> dict[str, Any]:
    trials = tradeoff["trials"]
    kept = {*_sample(trials), *tradeoff["front"], *marked}
    columns = {
        name: [one for trial, one in zip(trials, tradeoff[name], strict=True) if trial in kept]
        for name in ("trials", "values", "scores")
    }
    return tradeoff | columns | {"broken": [trial for trial in tradeoff["broken"] if trial in kept]}


def _thinned_axis(axis: dict[str, Any], trials: Iterable[int]) -> dict[str, Any]:
    return axis | {"places": {trial: axis["places"][trial] for trial in trials}}


def _sample(trials: Sequence[int]) -> Sequence[int]:
    if len(trials) <= MAX_DRAWN:
        return trials
    return trials[:: 2 ** math.ceil(math.log2(len(trials) / MAX_SAMPLE))]


def _marked(outcome: Outcome) -> list[int]:
    return [trial.id for trial in (outcome.winner, outcome.baseline_trial) if trial]
