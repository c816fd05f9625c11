"""One page of a study's trials, sorted and filtered as the address asks."""

import json
import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

from flask import abort

from tuner.core import words
from tuner.report.analysis.outcome import Outcome
from tuner.report.analysis.tradeoffs import compared_metrics
from tuner.results.trial_record import TrialRecord
from tuner.web.analysis import Analysis

PAGE_ROWS = 25
SEARCHED = "searched."  # a searched key may have the name of another column
METRIC = "metrics."
KEPT: dict[bool | None, str] = {True: "kept", False: "broken"}


@dataclass(frozen=True)
class Column:
    key: str
    value: Callable[[TrialRecord], Any]
    text: Callable[[Any], str] = str

    @property
    def name(self) -> str:
        return self.key.removeprefix(SEARCHED).removeprefix(METRIC)

    def cell(self, trial: TrialRecord) -> str:
        return "-" if (value := self.value(trial)) is None else self.text(value)


@dataclass(frozen=True)
class TrialTable:
    columns: list[Column]
    rows: list[TrialRecord]
    states: Counter[str]
    matching: int
    page: int
    pages: int


def columns_of(outcome: Outcome) -> list[Column]:
    def searched(key: str) -> Column:
        return Column(SEARCHED + key, lambda trial: trial.searched.get(key), words.setting)

    def metric(key: str, name: str) -> Column:
        return Column(key, lambda trial: trial.metrics.get(name), words.number)

    keys = dict.fromkeys(chain.from_iterable(trial.searched for trial in outcome.record.trials))
    bounds, compared = outcome.record.objective.bounds, compared_metrics(outcome.record)
    named = ["eval_return", *compared]
    if "command" in outcome.config:  # a script reports only what `read` names
        trials = outcome.record.trials
        named = [name for name in named if any(t.metrics.get(name) is not None for t in trials)]
    return [
        Column("trial", lambda trial: trial.id),
        Column("state", lambda trial: trial.state),
        metric("score", "score"),
        Column("steps", lambda trial: trial.steps, "{:,}".format),
        *[metric("eval", "eval_return")] * ("eval_return" in named),
        Column("time", lambda trial: trial.seconds, words.duration),
        *[Column("constraints", lambda trial: KEPT.get(trial.feasible))] * bool(bounds),
        *(metric(f"{METRIC}{name}", name) for name in named if name != "eval_return"),
        *map(searched, keys),
        Column("origin", lambda trial: trial.origin),
        Column("why it ended", lambda trial: trial.reason),
    ]


def trial_table(outcome: Outcome, query: Mapping[str, str], found: Analysis | None) -> TrialTable:
    """By default the winner comes first, and then the others by rank."""
    record, columns = outcome.record, columns_of(outcome)
    ranked = chain([outcome.winner] if outcome.winner else [], record.best_trials(), record.trials)
    trials = list({trial.id: trial for trial in ranked}.values())
    if found and (brushes := query.get("brushes")):
        trials = _brushed(trials, brushes, found)
    states = Counter(trial.state for trial in trials)
    if state := query.get("state"):
        trials = [trial for trial in trials if trial.state == state]
    if column := next((one for one in columns if one.key == query.get("sort")), None):
        trials = sorted_by(column.value, trials, descending="descending" in query)
    pages, asked = max(1, math.ceil(len(trials) / PAGE_ROWS)), query.get("page", "")
    page = min(max(int(asked[:9]), 1), pages) if asked.isdecimal() else 1
    rows = trials[(page - 1) * PAGE_ROWS : page * PAGE_ROWS]
    return TrialTable(columns, rows, states, len(trials), page, pages)


def sorted_by(value: Callable[[Any], Any], rows: list[Any], descending: bool) -> list[Any]:
    """Numbers come before text, and rows with no value come last either way."""

    def key(row: Any) -> tuple[bool, Any]:
        own = value(row)
        return (False, own) if isinstance(own, int | float) else (True, str(own))

    known = sorted((row for row in rows if value(row) is not None), key=key, reverse=descending)
    return known + [row for row in rows if value(row) is None]


def _brushed(trials: list[TrialRecord], brushes: str, found: Analysis) -> list[TrialRecord]:
    """`brushes` has, in JSON, the part of each of the parallel axes that was dragged over."""
    axes = [*found.whole["axes"], *(stage["axis"] for stage in found.whole["stages"])]
    try:
        spans = json.loads(brushes)
        for axis in (axis for axis in axes if axis["name"] in spans):
            low, high = spans[axis["name"]]
            places = enumerate(axis["places"])
            inside = {trial for trial, at in places if at is not None and low <= at <= high}
            trials = [trial for trial in trials if trial.id in inside]
    except (TypeError, ValueError):
        abort(400, "The filter in this address is damaged. Open the study from the list.")
    return trials
