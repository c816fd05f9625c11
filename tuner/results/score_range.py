"""The range of final scores that a study has seen, which widens its confidence intervals."""

from statistics import median

from trainables.common.objective import RETURNS
from tuner.core.statistics import Range
from tuner.results.ranking import direction_of
from tuner.results.record import StudyRecord
from tuner.results.trial_record import TrialRecord


def seen_range(record: StudyRecord, metric: str = "score") -> Range:
    """The range of the runs' final values and of the median first score, from before learning.

    Reports in between and failed trials are left out: their extremes say little about where
    another seed would end.
    """
    runs = [trial for trial in record.trials if not trial.has_failed] + record.confirmation_runs
    seen = [value for run in runs if (value := run.metrics.get(metric)) is not None]
    curves = [
        scores
        for run in runs
        if _shares_the_scores_scale(run, metric)
        and (scores := [score for _, score in run.curve if score is not None])
    ]
    if any(len(set(curve)) > 1 for curve in curves):
        seen.append(median(curve[0] for curve in curves))
    else:
        # Seeds that tie are at a ceiling or a floor, and no learning shows how far off the other
        # is. The score's own size is the only scale left.
        worse = -direction_of(metric, record.objective).key(1.0)
        seen += [end for tie in _ties(record, metric) for end in (0.0, tie + worse * abs(tie))]
    return min(seen, default=0.0), max(seen, default=0.0)


def _shares_the_scores_scale(run: TrialRecord, metric: str) -> bool:
    """Only the score has a curve. Other returns of the same environment began where it did."""
    objective = run.objective.metric
    if metric in ("score", objective):
        return True
    return objective in RETURNS and metric in RETURNS and not run.config.get("eval_env")


def _ties(record: StudyRecord, metric: str) -> list[float]:
    """The values that one configuration gave on more than one fresh seed."""
    values = [
        (run.of, value)
        for run in record.confirmation_runs
        if run.state == "completed" and (value := run.metrics.get(metric)) is not None
    ]
    return [value for of, value in set(values) if values.count((of, value)) > 1]
