import math

import pytest

from scripted import play
from trainables.common.objective import Objective
from tuner.schedule.asha import ASHAConfig
from tuner.schedule.base import SchedulerContext


def asha(first_updates=(1,), **options):
    context = SchedulerContext(Objective("score"), 1000, 50, list(first_updates))
    return ASHAConfig(name="asha", **options).build(context)


def survivors(scores, protected=()):
    scheduler = asha(grace_steps=100)
    return [
        i for i, s in enumerate(scores) if scheduler.should_prune(100, s, i in protected) is None
    ]


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([5, 4, 6, 5.5, 1, 7], [0, 2, 3, 5]),
        ([-20] + [-21] * 8, [0, 3, 6]),
        ([None, math.nan, None, 1, 0, None], [0, 1, 2, 3, 5]),
    ],
)
def test_which_trials_continue(scores, expected):
    assert survivors(scores) == expected


def test_a_protected_trial_continues():
    assert survivors([9, 0, 1], protected=[1]) == [0, 1]


def test_rungs_rise_by_the_factor_and_fall_on_reports():
    assert asha(grace_steps=100).rungs == [100, 300]
    assert asha(grace_steps=130, reduction_factor=2).rungs == [150, 300, 550]


def test_no_rung_comes_before_learning_has_started():
    assert asha([100, 400]).rungs == [500]
    early = asha([250], grace_steps=100)
    assert early.rungs == [300]
    assert "grace_steps" in early.warnings[0]
    assert asha([2000]).rungs == []


def test_expected_steps():
    scheduler = asha(grace_steps=300, reduction_factor=2)
    assert scheduler.expected_steps(0) == 300 + 300 / 2 + 400 / 4
    assert scheduler.expected_steps(600) == 400


def test_pausing_asha_promotes_the_best_and_gives_first_arrivals_no_free_pass(new_study):
    def finishers(pause):
        rising = {}
        controller = new_study(
            "trials=9", "baseline=false", "search=random", f"scheduler.pause={pause}"
        )
        order = [1, 2, 3, 9, 0.5, 0.4, 0.3, 0.2, 0.1]
        record = play(controller, lambda c, _: rising.setdefault(c["seed"], order[len(rising) % 9]))
        assert {trial.state for trial in record.trials} == {"completed", "pruned"}
        for trial in record.trials:
            assert [steps for steps, _ in trial.curve] == [200, 600, 1000][: len(trial.curve)]
        return [trial.score for trial in record.trials if trial.state == "completed"], record

    assert finishers(False)[0] == [1, 2, 3, 9]
    scores, record = finishers(True)
    assert scores == [9]
    assert record.cost()["search_steps"] > sum(trial.steps for trial in record.trials)


def test_when_no_more_trials_come_the_best_paused_one_is_promoted():
    scheduler = asha(grace_steps=100, pause=True)
    assert all(scheduler.should_prune(100, score, False, i) for i, score in enumerate([1, 2]))
    assert scheduler.promote(no_more_trials=False) is None
    assert [scheduler.promote(no_more_trials=True) for _ in range(2)] == [1, None]
