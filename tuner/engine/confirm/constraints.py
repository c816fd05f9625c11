"""Judges constraints on fresh seeds, as the search's best trial may have kept them by luck."""

from collections.abc import Sequence
from statistics import fmean

from trainables.common.messages import Metrics
from trainables.common.objective import Objective
from tuner.results.record import StudyRecord
from tuner.results.trial_record import TrialRecord


def mean_metrics(runs: Sequence[TrialRecord], objective: Objective) -> Metrics:
    """The constrained metrics' means. One that any run lacks has none."""
    means: Metrics = {}
    for name in objective.constrained:
        values = [value for run in runs if (value := run.metrics.get(name)) is not None]
        means[name] = fmean(values) if values and len(values) == len(runs) else None
    return means


def fresh_runs(record: StudyRecord, trial: TrialRecord) -> list[TrialRecord]:
    """Those that gave the trial a score to report, or else those of its races.

    With `test_kwargs` only the races count, as held-out data must not choose the winner.
    """
    own = [r for r in record.confirmation_runs if r.of == trial.id and r.outcome is not None]
    published = [run for run in own if run.origin == "publishing"]
    if published and not record.study.get("test_kwargs"):
        return published
    return [run for run in own if run.origin != "publishing"]


def is_refuted(record: StudyRecord, trial: TrialRecord) -> bool:
    """Whether the mean of its fresh seeds breaks a constraint."""
    runs = fresh_runs(record, trial) if record.objective.bounds else []
    return bool(runs and record.objective.broken(mean_metrics(runs, record.objective)))


def feasible_first(record: StudyRecord, best: list[TrialRecord]) -> list[TrialRecord]:
    """Reorders `best` by the evidence on the constraints, and otherwise keeps its order.

    If trials kept them in the search and broke them on fresh seeds, their neighbours in rank are
    likely to do the same. So those come first that would still keep them after the same change.
    """
    if not (objective := record.objective).bounds:
        return best
    refuted = {trial.id: trial for trial in best if is_refuted(record, trial)}
    changes: dict[str, list[float]] = {name: [] for name in objective.constrained}
    for trial in (trial for trial in refuted.values() if not trial.violation):
        for name, fresh in mean_metrics(fresh_runs(record, trial), objective).items():
            if fresh is not None and (searched := trial.metrics[name]) is not None:
                changes[name].append(fresh - searched)

    def sort_key(trial: TrialRecord) -> tuple[bool, float, bool]:
        moved = {
            name: value + fmean(own or [0])
            for name, own in changes.items()
            if (value := trial.metrics.get(name)) is not None
        }
        return trial.id in refuted, trial.violation, bool(objective.broken(moved))

    return sorted(best, key=sort_key)
