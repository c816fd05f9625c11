"""Gathers the rows of every figure, with warnings of what they leave out."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tuner.core import words
from tuner.report.analysis.outcome import Outcome
from tuner.report.figures import aggregates
from tuner.report.figures.curves import CostPoint, CurvePoint, learning_curves, tuning_costs
from tuner.report.figures.entries import Entry, entries_of
from tuner.report.figures.scores import SeedScore, on_shared_tasks, seed_scores
from tuner.results import feasibility

MIN_RUNS_FOR_BOOTSTRAP = 10


@dataclass(frozen=True)
class Numbers:
    entries: list[Entry]
    curves: list[CurvePoint]
    cost: list[CostPoint]
    iqm: list[aggregates.InterquartileMean]
    improvement: list[aggregates.Improvement]
    scores: list[SeedScore]
    """What `iqm` and `improvement` are computed from."""
    warnings: list[str]

    @property
    def tables(self) -> dict[str, Sequence[NamedTuple]]:
        """All of them, with no rows for a panel that is not drawn."""
        names = ("curves", "cost", "iqm", "improvement", "scores")
        return {name: getattr(self, name) for name in names}


def numbers_of(
    outcomes: Sequence[Outcome],
    labels: Sequence[str] = (),
    tasks: Sequence[str] = (),
    panels: Collection[str] = (),
) -> Numbers:
    """By default, the aggregates are left out for one study of one task."""
    entries = entries_of(outcomes, labels, tasks)
    every_score = seed_scores(entries)
    if not panels:
        several = len(outcomes) > 1 or len({one.task for one in every_score}) > 1
        panels = ["curves", "cost", *["iqm", "improvement"] * several]
    warnings = [f"{one.label} has no score, and is left out." for one in outcomes if not one.score]
    warnings += [f"{one.label}: {caveat}" for one in outcomes for caveat in one.caveats]
    warnings += [_on_bias(one) for one in entries if not (one.is_unbiased or one.is_baseline)]
    warnings += [
        f"{entry.outcome.label}: {warning}"
        for entry in entries
        for warning in feasibility.warnings(entry.outcome.record)
        if not entry.is_baseline
    ]
    scores: list[SeedScore] = []
    if {"iqm", "improvement"} & {*panels}:
        scores = on_shared_tasks(every_score)
        warnings += _on_aggregates(entries, every_score, scores)
    return Numbers(
        entries,
        list(learning_curves(entries)) if "curves" in panels else [],
        list(tuning_costs(entries)) if "cost" in panels else [],
        list(aggregates.interquartile_means(scores)) if "iqm" in panels else [],
        list(aggregates.improvements(scores)) if "improvement" in panels else [],
        scores,
        warnings,
    )


def _on_bias(entry: Entry) -> str:
    confirm = words.command("confirm", entry.outcome.record.folder)
    return (
        f"{entry.outcome.label} is not confirmed, so its curve is the best of many noisy runs, "
        f"and flatters it. For fresh seeds: {confirm}"
    )


def _on_aggregates(
    entries: Sequence[Entry], every: Sequence[SeedScore], shared: Sequence[SeedScore]
) -> list[str]:
    found, runs = [], Counter(one.method for one in shared)
    if unseeded := {one.method for one in entries} - {one.method for one in every}:
        names = ", ".join(sorted(unseeded))
        found.append(f"The aggregates need two fresh seeds or more, so they leave out {names}.")
    if unshared := {one.task for one in every} - {one.task for one in shared}:
        found.append(
            f"The aggregates leave out {'; '.join(sorted(unshared))}, where not every method has "
            "fresh seeds. --label says which studies are one method, and --task which share a task."
        )
    if runs and (fewest := min(runs.values())) < MIN_RUNS_FOR_BOOTSTRAP:
        found.append(
            f"A bootstrap interval from {fewest} runs is too narrow. Give each method "
            f"{MIN_RUNS_FOR_BOOTSTRAP} or more, with confirm --seeds."
        )
    return found
