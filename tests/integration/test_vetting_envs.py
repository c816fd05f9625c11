"""What playing an environment shows before training."""

import json
import re
import sys

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete

import flawed
from building import trained
from trainables.config import TrainingConfig
from trainables.envs.config import EnvConfig
from trainables.envs.spaces.interface import interface_of
from trainables.envs.spaces.validation import ObservationError
from trainables.networks.convolutions import Convolutions, GridConvolutions
from trainables.networks.factory import LayerFactory
from trainables.training.diagnostics import faults
from trainables.training.probe import probe, spaces_of
from tuner import load_policy
from tuner.core.errors import InputError
from tuner.study.load import load_study
from tuner.study.plan import plan_search


def env(name, /, **kwargs):
    """With `copies` given, no time goes into finding that out."""
    return {"id": f"flawed:{name}", "kwargs": kwargs, "copies": "many"}


@pytest.fixture
def study(write):
    def study(env, params=None, **keys):
        own = {"target_update_interval": 10} if keys.get("algorithm", "dqn") == "dqn" else {}
        data = {"algorithm": "dqn", "env": env, "steps": 150, "compile": False}
        return str(write(json.dumps(data | {"params": own | (params or {})} | keys)))

    return study


@pytest.fixture
def plan(study):
    return lambda *arguments, **keys: plan_search(load_study(study(*arguments, **keys)))


LONGER = {"id": "TimeLimit", "kwargs": {"max_episode_steps": {"choice": [100, 1000]}}}


@pytest.mark.parametrize(
    ("given", "keys", "words"),
    [
        (env("Shows", space="image", value=0.9), {}, "do not survive its declared uint8"),
        (env("Shows", space="image", value=0.4) | {"grayscale": True}, {}, "0.4 becomes 0"),
        (env("Shows", space="image", value=1000), {}, "1000 becomes 232"),
        (env("Shows", space="whole", value=0.9, part=True), {}, "observation['b'] do not survive"),
        (env("Shows", space="code", value=-1), {}, "not in its space, Discrete(3)"),
        (env("Shows", space="codes", value=-1, part=True, since=40), {}, "not in its space"),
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
def test_a_fault_that_leaves_it_true_is_warned_of(plan, given, keys, words):
    (warning,) = plan(given, **keys).warnings
    assert words in warning


@pytest.mark.parametrize(
    ("given", "keys"),
    [
        *((name, {}) for name in ("CliffWalking-v1", "Blackjack-v1")),
        ({"id": "FrozenLake-v1", "kwargs": {"is_slippery": False}}, {}),
        (
            {
                "id": "MountainCar-v0",
                "wrappers": [{"id": "TimeLimit", "kwargs": {"max_episode_steps": 50}}],
            },
            {},
        ),
        (env("Maze"), {}),
        (env("Days"), {}),
        ("flawed:Days", {}),
        (env("Careless") | {"processes": 1}, {}),
        (env("OwnSeed", way="seeded for it"), {}),
        (env("twice", name="Sound"), {}),
        (env("Long", length=1e9), {"objective": "eval_return"}),
        (env("Long", length=2000), {}),
        (env("Winner", key="is_success"), {"objective": "success_rate"}),
        (env("Shows", space="image", value=127.5), {}),
        (env("Shows", space="whole", value=0.9), {}),
        (env("Shows", space="whole", value=50.5, part=True), {}),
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
def test_a_constant_seed_is_told_of_beside_the_interval(plan, way):
    made = plan(env("OwnSeed", way=way))
    assert "different seeds give the same episodes" in made.warnings[0]
    assert "leaves out the environment's randomness" in made.caveats[0]
    assert made.repeatable


def test_chance_that_no_seed_reaches_does_not_repeat(plan):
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


@pytest.mark.parametrize(("space", "value"), [("code", -1), ("image", 0.5)])
def test_a_fault_that_shows_late_stops_the_training(space, value):
    with pytest.raises(ObservationError):
        trained("dqn", env("Shows", space=space, value=value, since=40), 100)


def test_a_policy_still_plays_what_it_was_trained_on():
    played = interface_of(Discrete(3), Discrete(2), EnvConfig(id="any"), strict=False)
    assert played.observations.encode(-1).tolist() == [0, 0, 1]


def test_a_step_that_hangs_is_given_up(plan, monkeypatch):
    monkeypatch.setattr(faults, "PLAYING_SECONDS", 0.1)
    assert plan(env("Stuck")).warnings == []


def test_the_play_leaves_nothing_behind_and_opens_one_copy_at_a_time(plan):
    before = flawed.Counted.shared.getstate()
    made = plan(env("Counted"))
    assert "does not repeat" in made.warnings[0]
    assert flawed.Counted.shared.getstate() == before


def test_check_tries_its_draws(cli, study):
    searched = env("Averages", fast={"int": [2, 30]}, slow={"int": [10, 40]})
    outcome = cli("check", study(searched))
    assert outcome.status == 0
    assert "cannot start in draw" in outcome.err
    fast, slow = re.search(r"fast=(\d+), env.kwargs.slow=(\d+) it raised", outcome.err).groups()
    assert int(fast) >= int(slow)


PARSING = """
import argparse
from flawed import Sound
parser = argparse.ArgumentParser()
parser.add_argument("--length", required={})
parser.parse_args()
"""


def test_a_module_sees_an_empty_command_line(cli, study, write):
    write(PARSING.format(False), "optional_arguments.py")
    write(PARSING.format(True), "required_arguments.py")
    assert cli("check", study("optional_arguments:Sound")).status == 0
    assert sys.argv[1] == "check"
    assert cli("check", study(env("Parses"))).status == 0
    assert spaces_of(EnvConfig(id="flawed:Parses", processes=1, copies="many")).discrete
    assert "Give them defaults" in cli("check", study("required_arguments:Sound")).err


@pytest.mark.parametrize(
    ("kwargs", "cells"),
    [({"dtype": "bool"}, "2x16x16"), ({"shape": [3, 5, 6], "part": True}, "3x5x6")],
)
def test_a_grid_gets_the_cnn_that_it_asks_for(cli, study, kwargs, cells):
    file = study(env("Map", **kwargs), {"conv_layers": [[4, 3, 2]], "features_dim": 8})
    checked = cli("check", file)
    assert (checked.err, f"{cells} grid passes through" in checked.out) == ("", True)
    assert cli("train", file, "--out", "out").status == 0
    policy = load_policy("out")
    assert policy(policy.make_env().reset()[0]) in (0, 1)


@pytest.mark.parametrize(
    ("shape", "to_channels_last"),
    [
        ((6, 5), lambda grid: grid[..., None]),
        ((6, 5, 2), lambda grid: grid),
        ((4, 4, 12), lambda grid: grid),
        ((2, 6, 5), lambda grid: grid.movedim(0, -1)),
        ((3, 6, 5, 2), lambda grid: torch.cat(list(grid), -1)),
    ],
)
def test_a_grids_neighbours_stay_neighbours(shape, to_channels_last):
    grid = interface_of(Box(0, 1, shape), Discrete(2), EnvConfig(id="any")).spaces.grid
    ours = GridConvolutions(grid, int(np.prod(shape)), [(3, 2, 1)], LayerFactory())
    plain = Convolutions(grid.image, [(3, 2, 1)], LayerFactory())
    torch.manual_seed(0)
    weights, seen = [torch.randn(1, *p.shape) for p in ours.parameters], torch.rand(shape)
    wanted = plain(to_channels_last(seen)[None, None], *weights)
    assert torch.allclose(ours(seen.reshape(1, 1, -1), *weights), wanted, atol=1e-5)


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


def test_environments_count_in_the_memory():
    def gigabytes(given, **keys):
        known = {"algorithm": "dqn", "env": given, "steps": 200}
        return probe(TrainingConfig.model_validate(known | keys)).memory_bytes / 1e9

    alone = gigabytes(env("Sound"), seeds=2)
    copies = 2 * (15 + 10)  # those of evaluation too
    heavy = gigabytes(env("Heavy", megabytes=45) | {"n_envs": 15}, seeds=2)
    assert heavy - alone == pytest.approx(copies * 0.04, rel=0.3)
    workers = gigabytes(env("Sound") | {"n_envs": 15, "processes": True}, seeds=2)
    assert workers - alone == pytest.approx(copies * 0.06, rel=0.3)
