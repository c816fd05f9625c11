"""The faults that a dry run finds in an environment before training. It runs in a fork."""

import json
import re
from dataclasses import replace

import pytest

import flawed
from stepping import wrapper
from trainables.training.diagnostics import faults, random_rollout
from tuner import load_policy
from tuner.core.errors import InputError
from tuner.study.load import load_study
from tuner.study.plan import plan_search

SHORTER = wrapper("TimeLimit", max_episode_steps=50)
LONGER = wrapper("TimeLimit", max_episode_steps={"choice": [100, 1000]})


def env(name, /, **kwargs):
    """`copies` is given, to save the time of detecting it."""
    return {"id": f"flawed:{name}", "kwargs": kwargs, "copies": "many"}


@pytest.fixture(autouse=True)
def whole_rollouts(monkeypatch):
    """Lifts the time limits of a rollout, which a busy machine would reach."""
    monkeypatch.setattr(random_rollout, "TRACE_SECONDS", 2)
    monkeypatch.setattr(faults, "REQUIRED_EPISODE_SECONDS", 30)


@pytest.fixture
def study(write):
    def study(env, params=None, **keys):
        dqn = {"target_update_interval": 10} if keys.get("algorithm", "dqn") == "dqn" else {}
        data = {"algorithm": "dqn", "env": env, "steps": 150, "compile": False}
        return str(write(json.dumps(data | {"params": dqn | (params or {})} | keys)))

    return study


@pytest.fixture
def plan(study):
    def plan(*arguments, **keys):
        """The study's findings, with the warnings of its plan too."""
        loaded = load_study(study(*arguments, **keys))
        return replace(loaded.findings, warnings=plan_search(loaded).warnings)

    return plan


@pytest.mark.parametrize(
    ("given", "keys", "words"),
    [
        (env("Shows", space="image", value=0.9), {}, "do not survive its declared uint8"),
        (env("Shows", space="image", value=0.4) | {"grayscale": True}, {}, "0.4 becomes 0"),
        (env("Shows", space="whole", value=0.9, part=True), {}, "observation['b'] do not survive"),
        (env("Shows", space="code", value=-1), {}, "not in its space, Discrete(3)"),
        (env("Shows", space="floats", value="nan", part=True), {}, "observation['b'][1] is NaN"),
        (env("Shows", space="floats", value="inf", since=40), {}, "observation[1] is inf"),
        (env("Sound"), {"eval_env": env("Shows", space="floats", value="nan")}, "eval_env: "),
        ([env("Sound"), env("TwoAims") | {"score_range": [0, 1]}], {}, "env.1: "),
        (env("Bounded", high="3.4e38"), {"algorithm": "sac"}, "unbounded"),
        (env("TwoAims") | {"frame_skip": 2}, {}, "2 entries, and a reward must be one number"),
        (env("two_aims_twice"), {}, "a reward of 2 entries"),
        (env("Goal", listens=False), {"params": {"hindsight": True}}, "depend on desired_goal"),
        (env("Averages", fast=50), {}, "raised AssertionError: fast must be below slow"),
        ({"id": "MountainCar-v0", "wrappers": [LONGER]}, {}, "kwargs: {max_episode_steps: 1000}"),
    ],
)
def test_a_fault_that_makes_the_result_wrong_is_refused(study, given, keys, words):
    with pytest.raises(InputError) as refusal:
        load_study(study(given, **keys))
    assert words in str(refusal.value)


@pytest.mark.parametrize(
    ("given", "keys", "words"),
    [
        (env("Long", length=1e9), {}, "no episode ended in 20,000 random steps"),
        (env("Winner", key="won"), {"objective": "success_rate"}, "Its info has won, distance."),
        ("ALE/Pong-v5", {"objective": "success_rate"}, "never gives info['is_success']"),
        (env("Shows", space="floats", value=1e6), {}, "normalize_observations"),
        ("flawed:Forgetful", {}, "does not play as a fresh one does"),
        (env("twice", name="Forgetful"), {}, "does not play as a fresh one does"),
        (env("limited_twice"), {}, "TimeLimit of 1,000 steps around one of 200"),
        (env("Map"), {}, "16x16x2 grid is flattened"),
        ({"id": "toys:Scripted", "kwargs": {"fault": "raise"}}, {}, "the simulator broke"),
    ],
)
def test_a_fault_that_leaves_the_result_true_is_a_warning(plan, given, keys, words):
    (warning,) = plan(given, **keys).warnings
    assert words in warning


@pytest.mark.parametrize(
    ("given", "keys"),
    [
        *((name, {}) for name in ("CliffWalking-v1", "Blackjack-v1")),
        ({"id": "FrozenLake-v1", "kwargs": {"is_slippery": False}}, {}),
        ({"id": "MountainCar-v0", "wrappers": [SHORTER]}, {}),
        (env("Maze"), {}),
        (env("Days"), {}),
        ("flawed:Days", {}),
        (env("Careless") | {"processes": 1}, {}),
        (env("OwnSeed", way="seeded for it"), {}),
        (env("twice", name="Sound"), {}),
        (env("Long", length=1e9), {"objective": "eval_return"}),
        (env("Long", length=2000), {}),
        (env("Winner", key="is_success"), {"objective": "success_rate"}),
        (env("Shows", space="floats", value=1.5), {}),
        (env("Shows", space="floats", value=1e6), {"params": {"normalize_observations": True}}),
        (env("Bounded", high=1e6), {"algorithm": "sac"}),
        (env("Bounded", high="3.4e38") | {"action_table": [0, 1]}, {}),
        (env("Goal", listens=True), {"params": {"hindsight": True}}),
    ],
)
def test_a_sound_environment_gets_no_warning(plan, given, keys):
    made = plan(given, **keys)
    assert (made.warnings, made.repeatable) == ([], True)
    assert not made.caveats or given["id"] == "flawed:Shows"  # which has no chance


@pytest.mark.parametrize("way", ["local", "global", "super", "constructor"])
def test_a_constant_seed_is_a_warning_and_a_caveat_of_the_interval(plan, way):
    made = plan(env("OwnSeed", way=way))
    assert "different seeds give the same episodes" in made.warnings[0]
    assert "leaves out the environment's randomness" in made.caveats[0]
    assert made.repeatable


def test_an_environment_that_ignores_its_seed_is_not_repeatable(plan):
    made = plan(env("OwnSeed", way="none"))
    assert "does not repeat" in made.warnings[0]
    assert (made.repeatable, made.caveats) == (False, [])


def test_train_refuses_and_warns_as_check_does(cli, study, tmp_path):
    assert cli("train", study(env("Shows", space="code", value=-1))).status == 2
    assert not (tmp_path / "runs").exists()
    assert "as a fresh one does" in cli("train", study(env("Forgetful"))).err


def test_a_stored_study_is_read_whatever_its_environment_does(study):
    assert load_study(study(env("TwoAims"), steps=50), stored={}).common.steps == 50


def test_a_fault_of_the_baselines_version_alone_only_warns(plan):
    searched = env("Averages", fast={"choice": [50, 5]})
    made = plan(searched, baseline=False, objective="last_10_average_returns")
    assert "With some searched values" in made.warnings[0]


def test_a_step_that_hangs_is_given_up(plan, monkeypatch):
    monkeypatch.setattr(faults, "STEP_SECONDS", 0.1)
    assert plan(env("Stuck")).warnings == []


def test_the_dry_run_changes_no_state_here_and_opens_one_copy_at_a_time(plan):
    before = flawed.Counted.shared.getstate()
    made = plan(env("Counted"))
    assert "does not repeat" in made.warnings[0]
    assert flawed.Counted.shared.getstate() == before


def test_check_tries_a_step(cli, write):
    write("algorithm: dqn\nsteps: 9\nenv: {id: 'crowds:Crashing', kwargs: {hard: false}}")
    outcome = cli("check", "study.yaml")
    assert outcome.status == 2
    assert re.match(r"study.yaml:3: .*no gravity.*crowds.py:\d+", outcome.err)


def test_check_tries_its_draws(cli, study):
    searched = env("Averages", fast={"int": [2, 30]}, slow={"int": [10, 40]})
    outcome = cli("check", study(searched))
    assert outcome.status == 0
    assert "cannot start in draw" in outcome.err
    fast, slow = re.search(r"fast=(\d+), env.kwargs.slow=(\d+) it raised", outcome.err).groups()
    assert int(fast) >= int(slow)


@pytest.mark.parametrize(
    ("kwargs", "cells"),
    [({"dtype": "bool"}, "2x16x16"), ({"shape": [3, 5, 6], "part": True}, "3x5x6")],
)
def test_a_grid_gets_the_cnn_that_it_asks_for(cli, study, kwargs, cells):
    file = study(env("Map", **kwargs), {"conv_layers": [[4, 3, 2]], "features_dim": 8})
    checked = cli("check", file)
    assert (checked.err, f"{cells} grid passes through" in checked.out) == ("", True)
    if kwargs.get("part"):
        assert cli("train", file, "--out", "out").status == 0
        policy = load_policy("out")
        assert policy(policy.make_env().reset()[0]) in (0, 1)


def test_init_scales_large_observations_and_convolves_grids(cli):
    large = ("--set", "env.kwargs={space: floats, value: 1e6}")
    params = cli("init", "--env", "flawed:Shows", *large, "--json").json["study"]["params"]
    assert params["normalize_observations"] is True
    assert cli("init", "--env", "flawed:Map", "--json").json["study"]["params"]["conv_layers"]
    assert cli("check", "map.yaml").err == ""


@pytest.mark.parametrize("marked", [True, False])
def test_init_takes_a_file_with_relative_imports(cli, write, marked):
    package = f"sims_{marked}"
    write("from flawed import Sound", f"src/{package}/base.py")
    write("from ..base import Sound as make", f"src/{package}/arm/env.py")
    for folder in ("", "arm/") * marked:
        write("", f"src/{package}/{folder}__init__.py")
    made = cli("init", "--env", f"src/{package}/arm/env.py:make", "--json").json["study"]
    assert (made["env"], made["import_path"]) == (f"{package}.arm.env:make", ["src"])
    assert cli("check", "make.yaml").status == 0
