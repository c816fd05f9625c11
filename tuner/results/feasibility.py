"""Says whether a study's winner keeps its constraints."""

from __future__ import annotations

from typing import TYPE_CHECKING

from trainables.common.objective import Objective, Values
from tuner.core import words

if TYPE_CHECKING:
    from tuner.results.record import StudyRecord


def winner_is_feasible(record: StudyRecord) -> bool | None:
    """On fresh seeds if it has them. None without constraints, or with nothing to judge yet."""
    if not (record.objective.bounds and (best := record.best())):
        return None
    on_fresh_seeds: bool | None = (record.confirmed or {}).get("feasible")
    return best.feasible if on_fresh_seeds is None else on_fresh_seeds


def winner_metrics(record: StudyRecord) -> Values:
    """The metrics by which the winner's constraints are judged."""
    if confirmed := record.confirmed:
        return {name: one and one["mean"] for name, one in confirmed.get("metrics", {}).items()}
    return best.metrics if (best := record.best()) else {}


def standing(objective: Objective, metrics: Values) -> str:
    """Such as "fuel 3.4 breaks fuel <= 3, crashes 0 keeps crashes <= 0"."""
    parts = []
    for bound in objective.bounds:
        if (value := metrics.get(bound.metric)) is None:
            parts.append(f"{bound.metric} has no value for {bound}")
        else:
            verb = "breaks" if bound.margin(metrics) < 0 else "keeps"
            parts.append(f"{bound.metric} {words.number(value)} {verb} {bound}")
    return ", ".join(parts)


def warnings(record: StudyRecord) -> list[str]:
    if winner_is_feasible(record) is not False or not (best := record.best()):
        return []
    confirmed = record.confirmed
    found = standing(record.objective, winner_metrics(record)) + " on fresh seeds" * bool(confirmed)
    if not record.is_search:
        return [f"The training does not keep its constraints: {found}."]
    kept = [trial for trial in record.trials if trial.feasible]
    if confirmed and any(trial.state == "completed" for trial in kept):
        return [
            f"No trial is confirmed to keep the constraints. For trial {best.id}, {found}. "
            f"To try the next best: {words.command('confirm', record.folder)}"
        ]
    when = " for all of its steps" * bool(kept) + " so far" * (not record.searched)
    fix = " Loosen them, widen the ranges, or raise steps." * record.searched
    return [f"No trial kept the constraints{when}. Trial {best.id} comes closest: {found}.{fix}"]
