"""Habits that a few steps do not show."""

from contextlib import closing

import numpy as np
import pytest

import habits
from building import trained
from trainables import envs
from trainables.envs.config import EnvConfig
from trainables.training.diagnostics.env_info import resolve_env


def resolved(name, **kwargs):
    return resolve_env(EnvConfig(id=f"habits:{name}", kwargs=kwargs))


@pytest.mark.parametrize("turns", ["at reset", "at the end"])
def test_days_that_differ_only_late_are_evaluated_in_a_row(turns):
    run = trained("dqn", resolved("Solar", turns=turns), 2)
    assert run.reports[-1].metrics["eval_return"] == 4.5


def test_copies_that_disturb_each_other_only_late_are_found():
    assert resolved("LongSharedClock").copies == "one_per_process"


@pytest.mark.parametrize("name", ["StoppedClock", "Drifting"])
def test_a_leak_or_a_drift_is_no_sequence(name):
    assert not resolved(name, length=50).sequential


def test_versions_that_differ_in_numbers_are_tried_once():
    for options in ({"friction": 0.1}, {"friction": 0.2}, {"friction": 0.2, "shuffled": True}):
        habits.Counted.made.clear()
        resolved("Counted", **options)
        assert bool(habits.Counted.made) == (options != {"friction": 0.2})


@pytest.mark.parametrize("prize", [1.0, 0.0])
@pytest.mark.parametrize("mode", ["SameStep", "NextStep"])
def test_a_vector_environment_need_not_say_how_it_restarts(mode, prize):
    given = EnvConfig(id="habits:Undeclared", kwargs={"mode": mode, "prize": prize})
    with closing(envs.make_envs(given, [0], 2, "test")) as made:
        made.reset()
        steps = [made.step(np.zeros((1, 2), int)) for _ in range(12)]
    episodes = 4 if mode == "SameStep" else 3
    assert sum(step.scored.episode_over[0, 0] for step in steps) == episodes
    assert sum(step.scored.reward[0, 0] for step in steps) == 3 * episodes * prize
    assert [step.live.all() for step in steps[6:9]] == [True, mode == "SameStep", True]
    if mode == "SameStep":
        assert np.array_equal(steps[5].successor, steps[4].observation)
        assert not steps[5].terminal.any()


def test_a_code_after_a_true_end_need_not_be_in_its_space():
    assert trained("dqn", "habits:Absorbed", 15).episodes.returns[0]
    with pytest.raises(ValueError, match="not in its space"):
        trained("dqn", {"id": "habits:Absorbed", "kwargs": {"timed_out": True}}, 15)
