import math

import pytest

from tuner.schedule.asha import ASHAConfig
from tuner.schedule.base import Timeline


def asha(first_updates=(1,), **options):
    return ASHAConfig(name="asha", **options).build(Timeline(1000, 50, list(first_updates)))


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
def test_who_goes_on(scores, expected):
    assert survivors(scores) == expected


def test_a_protected_trial_goes_on():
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
