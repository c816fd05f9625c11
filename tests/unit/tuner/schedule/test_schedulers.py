import pytest

from trainables.common.objective import Objective
from tuner.schedule import SCHEDULERS
from tuner.schedule.base import SchedulerContext

PRUNERS = [("asha", {}), ("asha", {"pause": True}), ("median", {})]


def build(name, first_update=0, maximize=True, **options):
    context = SchedulerContext(Objective("score", maximize), 6000, 300, [first_update])
    return SCHEDULERS[name](name=name, **options).build(context)


def reasons(scheduler, scores):
    rung = scheduler.rungs[0]
    return [scheduler.should_prune(rung, score, False, i) for i, score in enumerate(scores)]


@pytest.mark.parametrize("name", ["asha", "median"])
def test_no_rung_saves_next_to_nothing(name):
    assert all(0 < max(build(name, start).rungs) <= 4800 for start in range(0, 4000, 100))
    late = build(name, grace_steps=5700)
    assert (late.rungs, "next to nothing" in late.warnings[0]) == ([], True)


@pytest.mark.parametrize(("name", "options"), PRUNERS)
def test_minimising_prunes_what_maximising_the_negated_scores_does(name, options):
    scores = [5, 4, 6, 5.5, 1, 7, 2]
    maximised = reasons(build(name, **options), scores)
    minimised = reasons(build(name, maximize=False, **options), [-score for score in scores])
    assert list(map(bool, minimised)) == list(map(bool, maximised))
    assert "its score was -1 at the rung" in minimised[4]


def test_the_median_rule_prunes_below_the_median_once_it_has_seen_enough():
    found = reasons(build("median"), [5.0, 1.0, 3.0, 2.9, 2.96, None, 9.0])
    assert [trial for trial, reason in enumerate(found) if reason] == [3]
    assert "worse than the median of 3 " in found[3]
