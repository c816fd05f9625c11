import pytest

import habits
from awkward import Plain
from building import trained
from stepping import env, resolved
from trainables.envs.config import EnvConfig
from trainables.training.diagnostics import copy_limits


@pytest.fixture(autouse=True)
def whole_episodes(monkeypatch):
    """Lifts the time limit of a trace, which a busy machine would reach."""
    monkeypatch.setattr(copy_limits, "TRACE_SECONDS", 60)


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
