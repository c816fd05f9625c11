"""The order in which trials become a confirmation's candidates."""

import math
from statistics import fmean

from tuner.engine.confirm.constraints import feasible_first
from tuner.engine.confirm.timing import seed_seconds
from tuner.results.events import Estimate
from tuner.results.record import StudyRecord
from tuner.results.trial_record import TrialRecord
from tuner.study.schema.confirm import Sizes


def by_score(record: StudyRecord, slowest: float = math.inf) -> list[TrialRecord]:
    """Best first. A pruned trial is a candidate only while none has completed.

    One whose seed takes longer than `slowest` would leave no race for the others. It stays only if
    it scored higher than they did. A tie is common at a task's maximum.
    """
    best = record.best_trials()
    best = [trial for trial in best if trial.state == "completed"] or best
    earlier = record.last_decided and record.last_decided.winner
    quick = [
        one
        for one in best
        if one.origin == "baseline" or one.id == earlier or seed_seconds(one) <= slowest
    ]
    has_tie = bool(quick) and quick[0].smoothed_score == best[0].smoothed_score
    return feasible_first(record, quick if has_tie else best[:1] + quick)


def by_estimate(
    record: StudyRecord, best: list[TrialRecord], estimates: dict[int, Estimate]
) -> list[TrialRecord]:
    """The search's own best stays first, as only fresh seeds can show that it was lucky."""
    return feasible_first(record, best[:1] + sorted(best[1:], key=lambda t: -estimates[t.id].mean))


def with_earlier_winner(
    record: StudyRecord, best: list[TrialRecord], estimates: dict[int, Estimate]
) -> list[TrialRecord]:
    """After the search has gone on, that winner leads unless a new trial clearly promises more.

    The seeds of its race join its entry in `estimates`. Those of its score choose nothing.
    """
    plan = record.last_decided
    if plan is None or not (winner := next((t for t in best if t.id == plan.winner), None)):
        return best
    is_overtaken = plan.came_before(best[0])
    if estimates:
        raced = (run for run in plan.finished("choosing") if run.of == winner.id and run.can_win)
        keys = [record.objective.key(run.smoothed_score) for run in raced]
        (mean, deviation), leader = estimates[winner.id], estimates[best[0].id]
        mean, deviation = fmean([mean, *keys]), deviation / math.sqrt(1 + len(keys))
        estimates[winner.id] = Estimate(mean, deviation)
        is_overtaken = is_overtaken and leader.mean - leader.deviation > mean
    others = [one for one in best if one is not winner]
    others.insert(is_overtaken and best[0] is not winner, winner)
    return feasible_first(record, others)


def chosen(sizes: Sizes, best: list[TrialRecord], fills_the_race: bool) -> list[TrialRecord]:
    """Those that race, and then any baseline that is not among them.

    With `fills_the_race`, a baseline that ranks high leaves its own place to the next trial.
    """
    top = best[: sizes.top]
    if not sizes.baseline_races:
        rivals = [one for one in best[1 : sizes.top + 1] if one.origin != "baseline"]
        top = best[:1] + rivals[: sizes.top - 1]
    if sizes.baseline and not any(one.origin == "baseline" for one in top):
        return top + [one for one in best if one.origin == "baseline"]
    has_place = fills_the_race and sizes.rounds and sizes.baseline_races
    return best[: sizes.rounds[0]] if has_place else top
