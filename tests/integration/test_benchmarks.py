"""The benchmarks run, and give their peers what they claim to."""

import argparse
import json
import os

import pytest

from benchmarks import learning, zoo
from benchmarks.speed import cases, race, worker
from benchmarks.speed.__main__ import main
from benchmarks.speed.cases import FLOOR, OURS
from benchmarks.speed.flops import update_flops


def test_each_of_hoppers_joints_gets_its_own_noise(monkeypatch):
    pytest.importorskip("stable_baselines3"), pytest.importorskip("mujoco")
    monkeypatch.setitem(learning.CASES["td3-hopper"]["params"], "buffer_size", 10)
    assert len(set(learning.peer_model("td3-hopper", 0).action_noise())) == 3


def test_zoo_retrains_its_winner_when_that_is_trial_0(tmp_path):
    pytest.importorskip("rl_zoo3")
    import optuna
    from rl_zoo3.exp_manager import ExperimentManager
    from rl_zoo3.hyperparams_opt import sample_dqn_params

    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0))
    drawn = sample_dqn_params(trial := study.ask(), 0, 1, {"using_her_replay_buffer": False})
    study.tell(trial, 1.0)
    storage = f"sqlite:///{tmp_path}/study.db"
    given = dict(one.split("=") for one in zoo.options_to_retrain(study.best_trial, storage))
    named = {"study_name": given["--study-name"], "trial_id": int(given["--trial-id"])}
    manager = ExperimentManager(
        argparse.Namespace(), "dqn", zoo.ENV, str(tmp_path), storage=storage, **named
    )
    assert drawn.items() <= manager.read_hyperparameters()[0].items()


def test_an_error_in_a_worker_reaches_the_runner():
    with (
        worker.start("nobody", cases.TABLE[0], "cpu", None) as nobody,
        pytest.raises(worker.Failed, match="unknown contender 'nobody'"),
    ):
        nobody.call("costs")


def test_a_run_without_peers_or_mujoco_saves_and_prints_the_rest(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(race, "find_spec", lambda module: None)
    monkeypatch.setenv("CXX", os.fspath(tmp_path / "no-compiler"))  # compiling is tested elsewhere
    path = tmp_path / "runs" / "speed.jsonl"
    options = ["--rounds", "2", "--slice", "0.02", "--results", str(path)]
    assert main(["sac-hopper", "dqn-cartpole", *options]) == 0

    (saved,) = map(json.loads, path.read_text().splitlines())
    assert {name: len(own) for name, own in saved["turns"].items()} == {OURS: 2, FLOOR: 2}
    assert all(turn["updates"] == turn["steps"] > 0 for turn in saved["turns"][OURS])
    assert saved["turns"][FLOOR][0]["flops_an_update"] == update_flops(cases.TABLE[0], (4,), 2)
    printed = capsys.readouterr()
    assert "sac-hopper: skipped; not installed: mujoco" in printed.err
    assert "dqn-cartpole: SBX is skipped; not installed: sbx" in printed.err
    assert "| DQN CartPole, 64x64, batch 64 |" in printed.out
    assert f"torch {saved['machine']['torch']}" in printed.out
