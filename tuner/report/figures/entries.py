"""Sorts studies into methods and tasks, as a paper compares them."""

from collections.abc import Sequence
from dataclasses import dataclass

from tuner.report.analysis.outcome import Outcome, Score
from tuner.report.compare import comparison
from tuner.results.trial_record import TrialRecord

BASELINE = "baseline"


@dataclass(frozen=True)
class Entry:
    """A study's winner, or its baseline. Entries of one method and task pool their seeds."""

    method: str
    task: str
    outcome: Outcome
    trial: TrialRecord
    score: Score
    is_baseline: bool = False

    @property
    def runs(self) -> list[TrialRecord]:
        return self.outcome.runs_behind(self.trial, self.score)

    @property
    def is_unbiased(self) -> bool:
        """Whether its seeds had no part in choosing it."""
        return self.score.basis == "confirmed" or not self.outcome.record.is_search


def entries_of(
    outcomes: Sequence[Outcome], labels: Sequence[str] = (), tasks: Sequence[str] = ()
) -> list[Entry]:
    """`labels` names each study's method. A lone method is compared with its baseline."""
    tasks = tasks or _tasks(outcomes)
    methods = labels or _methods(outcomes, tasks)
    winners, baselines = [], []
    for one, method, task in zip(outcomes, methods, tasks, strict=True):
        if one.winner and one.score:
            winners.append(Entry(method, task, one, one.winner, one.score))
        if one.baseline_trial and (score := one.score if one.baseline_won else one.baseline):
            name = f"{BASELINE} (untuned)" if method == BASELINE else BASELINE
            baselines.append(Entry(name, task, one, one.baseline_trial, score, is_baseline=True))
    if len(set(methods)) > 1 or all(one.outcome.baseline_won for one in baselines):
        return winners
    return winners + baselines


def _tasks(outcomes: Sequence[Outcome]) -> list[str]:
    """Names that are equal where scores share a scale."""
    pairs = list(zip(comparison.env_labels(outcomes), outcomes, strict=True))
    return [
        f"{env} ({one.objective_in_words}{one.constraints_in_words})"
        if any(env == name and other.goal != one.goal for name, other in pairs)
        else env
        for env, one in pairs
    ]


def _methods(outcomes: Sequence[Outcome], tasks: Sequence[str]) -> list[str]:
    """Over several tasks: the algorithm or the study's name, if it tells a task's studies apart."""
    algorithms = [one.algorithm for one in outcomes]
    names = [str(one.record.study["name"]) for one in outcomes]
    for methods in (algorithms, names) if len(set(tasks)) > 1 else ():
        if len(set(zip(methods, tasks, strict=True))) == len(outcomes):
            return methods
    return [one.label for one in outcomes]
