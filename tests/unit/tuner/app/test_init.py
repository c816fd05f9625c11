import sys

import pytest

from trainables.algorithms import ALGORITHMS
from tuner.study.configs import portfolio
from tuner.study.configs.known_settings import known_points
from tuner.study.load import load_study
from tuner.study.plan import plan_search


@pytest.fixture
def started(cli):
    def study(env, *options):
        assert cli("init", "--env", env, "-o", "study.yaml", *options).status == 0
        return load_study("study.yaml", stored={})

    return study


@pytest.mark.parametrize(
    ("env", "algorithm", "steps"),
    [
        ("CartPole-v1", "dqn", 50_000),
        ("MountainCar-v0", "dqn", 120_000),
        ("Pendulum-v1", "sac", 20_000),
        ("MountainCarContinuous-v0", "td3", 300_000),
    ],
)
def test_the_baseline_is_the_published_entry_and_lies_in_the_ranges(started, env, algorithm, steps):
    study = started(env)
    entry = next(e for e in portfolio.entries() if algorithm in e.algorithms and e.steps_on([env]))
    published = ALGORITHMS[algorithm].params_type.model_validate(entry.params)
    config = study.baseline.config
    assert (config.algorithm, config.steps) == (algorithm, steps)
    assert config.params == published.resolve(study.baseline.spaces)
    assert study.template.locate(config.as_study())


@pytest.mark.parametrize("env", ["CartPole-v1", "Pendulum-v1", "MountainCarContinuous-v0"])
def test_ppos_baseline_is_the_published_entry_with_its_copies(started, env):
    study = started(env, "--algorithm", "ppo")
    entry = next(e for e in portfolio.entries() if "ppo" in e.algorithms and e.steps_on([env]))
    published = ALGORITHMS["ppo"].params_type.model_validate(entry.params)
    config = study.baseline.config
    assert (config.params, config.env.n_envs) == (
        published.resolve(study.baseline.spaces),
        entry.n_envs,
    )


@pytest.mark.parametrize("env", ["toys:Bits", "toys:Lamp", "ALE/Pong-v5", "crowds:arms"])
def test_ppo_gets_a_study_without_warnings_for_any_kind_of_environment(started, env):
    assert plan_search(started(env, "--algorithm", "ppo")).warnings == []


def test_ppos_known_settings_keep_the_size_of_their_rollouts():
    study = load_study("cartpole_ppo", ["env.n_envs=2"])
    first = study.template.at(known_points(study.template, study.baseline)[0]).config.params
    assert (first.n_steps, first.n_epochs) == (8 * 32 // 2, 20)


def test_a_new_tasks_ranges_hold_its_baseline_and_what_solves_mountain_car(started):
    study = started("toys:Constant", "--set", "steps=120000", "--set", "params.gamma=0.98")
    assert study.template.locate(study.baseline.config.as_study())
    assert "gamma" not in study.settings.baseline
    known = [
        study.template.at(p).config.params for p in known_points(study.template, study.baseline)
    ]
    keys = ("buffer_size", "target_update_interval", "batch_size", "train_freq", "net_arch")
    assert [10_000, 600, 128, 2, [256, 256]] in [[getattr(one, k) for k in keys] for one in known]


def test_init_finds_a_users_file_from_the_studys_folder(cli, write, monkeypatch):
    write("from toys import Constant as Arm", "my sims/arm_sim.py")
    options = ("-o", "studies/a.yaml", "--set", "steps=7777", "--set", "env.kwargs.reward=3")
    assert cli("init", "--env", "my sims/arm_sim.py:Arm", *options).status == 0
    monkeypatch.chdir("studies")
    monkeypatch.setattr(sys, "path", [one for one in sys.path if "my sims" not in one])
    del sys.modules["arm_sim"]
    study = cli("check", "a.yaml", "--json").json["study"]
    assert (study["steps"], study["env"]["kwargs"]) == (7777, {"reward": 3})


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--env", "CartPol-v1"], "Did you mean"),
        (["--env", "sim.py"], "sim.py:MyEnv"),
        (["--env", "toys:Unbounded"], "unbounded"),
        (["--env", "CartPole-v1", "--algorithm", "sac"], "Use dqn"),
        (["--env", "CartPole-v1", "--algorithm", "dnq"], "Did you mean 'dqn'"),
        (["--env", "CartPole-v1", "-o", "mine.yaml"], "exists"),
    ],
)
def test_init_refuses_and_overwrites_nothing(cli, write, tmp_path, options, words):
    mine = write("my work", "mine.yaml")
    outcome = cli("init", *options)
    assert outcome.status == 2
    assert words in outcome.err
    assert (list(tmp_path.iterdir()), mine.read_text()) == ([mine], "my work")
