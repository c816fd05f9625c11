"""`doctor`, `init`, `plan` and shell completion."""

import json
import os
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

from processes import TUNER
from trainables.common.extras import EXTRAS
from tuner.app.planning import forecast
from tuner.core import machine
from tuner.study.load import load_study
from tuner.study.plan import plan_search

SLOW = """
from toys import Constant

class Slow(Constant):
    def step(self, action):
        import time
        time.now += 0.01
        return super().step(action)
"""


def findings(outcome):
    return {one["name"]: one for one in json.loads(outcome.out)["findings"]}


def test_doctor_tells_what_is_here(cli):
    outcome = cli("doctor", "--json")
    found = findings(outcome)
    assert outcome.json["ready"]
    assert found["torch"]["found"] == metadata.version("torch")
    assert found["cores"]["found"].startswith(f"{machine.usable_cores()} usable")
    assert found["compiler"]["state"] == "ok"
    assert found["extras"]["found"].split(", ") == list(EXTRAS)
    assert {"gpus", "memory", "disk"} <= found.keys()


def test_doctor_has_a_mend_for_whatever_is_missing(cli, monkeypatch):
    version = metadata.version
    monkeypatch.setattr(metadata, "version", lambda n: "2.0.0" if n == "ray" else version(n))
    monkeypatch.setattr("tuner.app.doctor.find_spec", lambda name: name != "Box2D")
    monkeypatch.setattr("tuner.app.doctor.usable_memory", lambda: 10**9)
    monkeypatch.setattr("tuner.app.doctor._count_driver_gpus", lambda: 2)
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.setenv("CXX", "no-such-compiler")
    monkeypatch.setenv("PATH", "")
    outcome = cli("doctor", "--json")
    fixes = {name: one["fix"] for name, one in findings(outcome).items() if one["fix"]}
    assert outcome.status == 1
    assert fixes.keys() - {"disk"} == {"ray", "box2d", "memory", "gpus", "compiler"}
    assert "pip install 'ray[" in fixes["ray"]
    assert "[box2d]" in fixes["box2d"]
    assert "g++" in fixes["compiler"]


def test_doctor_knows_every_extra_of_the_package():
    offered = set(metadata.metadata("rl-tuner").get_all("Provides-Extra"))
    assert offered - {"all", "dev", "benchmarks"} == EXTRAS.keys()


@pytest.mark.parametrize(
    ("env", "file", "algorithm", "key"),
    [
        ("CartPole-v1", "cartpole.yaml", "dqn", "exploration_fraction"),
        ("Pendulum-v1", "pendulum.yaml", "sac", "tau"),
        ("ALE/Breakout-v5", "breakout.yaml", "dqn", "conv_layers"),
        ("MiniGrid-Empty-5x5-v0", "minigrid_empty_5x5.yaml", "dqn", "features_dim"),
        ("FetchReach-v4", "fetchreach.yaml", "sac", "hindsight"),
    ],
)
def test_init_writes_a_commented_study_that_fits(cli, env, file, algorithm, key):
    assert cli("init", "--env", env, "--json").json["file"] == file
    (line,) = (one for one in Path(file).read_text().splitlines() if one.startswith(f"  {key}:"))
    assert " # " in line
    checked = cli("check", file, "--sample", 3, "--json")
    assert (checked.json["study"]["algorithm"], checked.err) == (algorithm, "")
    assert len({sample["learning_rate"] for sample in checked.json["samples"]}) == 3


def test_init_finds_a_file_of_the_user_s_from_where_the_study_lies(cli, write, monkeypatch):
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


def test_plan_takes_its_times_from_a_short_run(cli, write, tmp_path, monkeypatch):
    """On a clock that only the environment's steps move, by 10 ms each."""
    monkeypatch.setattr("time.now", 0.0, raising=False)
    for clock in ("monotonic", "perf_counter"):
        monkeypatch.setattr(f"time.{clock}", lambda: sys.modules["time"].now)
    write(SLOW, "slow_env.py")
    write(
        "{algorithm: dqn, env: 'slow_env:Slow', steps: 100_000, compile: false,\n"
        "scheduler: {grace_steps: 10_000}, params: {gamma: {uniform: [0, 1]}, net_arch: [4]}}"
    )
    told = cli("plan", "study.yaml", "--time-limit", "10h", "--workers", 2, "--json").json
    assert told["trial_seconds"]["median"] == pytest.approx(1000, rel=0.02)
    assert told["rungs"] == [10_000, 30_000]
    assert [one["trials"] for one in told["reaching"]] == [20, 7, 3]
    (fit,) = told["fit"]
    assert 80 < fit["trials"] < 80 * 9  # between all running in full, and all pruned at once
    assert told["memory_bytes"] > 2 * told["trial_memory_bytes"]
    assert not list(tmp_path.glob("runs"))


def test_a_forecast_adds_up(write):
    text = "{algorithm: dqn, env: CartPole-v1, steps: 1000, params: {gamma: {uniform: [0, 1]}}}"

    def told(*overrides):
        study = load_study(str(write(text)), ["trials=10", "scheduler=none", *overrides])
        return forecast.Forecast(study, plan_search(study), 1, lambda _: 100.0)

    alone = told("confirm=false")
    whole = forecast.STARTUP_SECONDS + 10 * (100 + forecast.TRIAL_SETUP_SECONDS)
    assert alone.seconds(10) == pytest.approx((whole, 0))
    assert (alone.trials_within(whole + 1), alone.trials_within(whole - 1)) == (10, 9)
    assert told().trials_within(whole + 1) < 10 < told("scheduler=asha").trials_within(whole)
    assert told("confirm=false", "save_weights.every=10").disk_bytes > 2 * alone.disk_bytes


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("tuner re", {"resume", "report"}), ("tuner run cart", {"cartpole"})],
)
def test_the_shell_completes_commands_and_studies(tmp_path, typed, offered):
    asked = {"_TUNER_COMPLETE": "complete_bash", "COMP_WORDS": typed}
    asked["COMP_CWORD"] = str(typed.count(" "))
    said = subprocess.check_output(TUNER, env=os.environ | asked, cwd=tmp_path, text=True)
    assert set(said.split()) == offered
