import itertools
import time

import pytest

import habits
from awkward import Plain
from building import trained
from stepping import env, resolved
from trainables.envs.config import EnvConfig
from trainables.training.diagnostics import copy_limits


def test_a_pause_of_the_machine_does_not_cut_a_trace_short_but_slow_steps_do(monkeypatch):
    def steps_allowed(seconds):
        now = itertools.accumulate(map(seconds, itertools.count()))
        monkeypatch.setattr(time, "monotonic", lambda: next(now))
        return sum(1 for _ in itertools.takewhile(bool, copy_limits.trace_budget()))

    assert steps_allowed(lambda _: 2**-10) == 256
    assert steps_allowed(lambda step: 0.3 if step in (9, 100) else 2**-10) == 256
    assert steps_allowed(lambda _: 0.1) == 3


@pytest.mark.parametrize(
    "config",
    [
        *(env(f"awkward:{name}") for name in ("Plain", "Unseeded", "Global", "SharedSpace")),
        env("awkward:uneven", copies=2),
        env("awkward:normalized", form="last") | {"wrappers": ["NormalizeReward"]},
        env("habits:StoppedClock", length=50),
        env("habits:Drifting", length=50),
        env("crowds:Hunt") | {"team": "wolf"},
    ],
)
def test_an_environment_without_limits_is_unchanged(config):
    assert resolved(config) == EnvConfig.model_validate(config)


@pytest.mark.parametrize(
    "config",
    [
        env("awkward:Pages", turns="at reset"),
        env("awkward:Pages", turns="unless seeded"),
        env("awkward:Pages", turns="at the end", length=40),
        env("habits:Solar", turns="at reset"),
        env("habits:Solar", turns="at the end"),
    ],
)
def test_sequential_episodes_are_evaluated_in_a_row(config):
    run = trained("dqn", resolved(config), 2)
    assert run.reports[-1].metrics["eval_return"] == pytest.approx(4.5)


def test_a_given_limit_is_not_tested():
    built = Plain.built
    assert resolved(env("awkward:SharedClock") | {"copies": "many"}).copies == "many"
    assert Plain.built == built


def test_versions_that_differ_only_in_numbers_are_tested_once():
    for options in ({"friction": 0.1}, {"friction": 0.2}, {"friction": 0.2, "shuffled": True}):
        habits.Counted.made.clear()
        resolved(env("habits:Counted", **options))
        assert bool(habits.Counted.made) == (options != {"friction": 0.2})
