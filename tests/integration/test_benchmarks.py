"""The benchmarks run, and give their peers what they claim to."""

import argparse
import json
import os

import pytest

from benchmarks import held_out, learning, zoo, zoo_ranges
from benchmarks.speed import cases, checkouts, race, worker
from benchmarks.speed.__main__ import main
from benchmarks.speed.cases import FLOOR, OURS, RELEASED
from benchmarks.speed.flops import update_flops
from tuner.space import space, ties
from tuner.study.configs import portfolio
from tuner.study.configs.known_settings import known_points
from tuner.study.load import load_study


def test_each_of_hoppers_joints_gets_its_own_noise(monkeypatch):
    pytest.importorskip("stable_baselines3"), pytest.importorskip("mujoco")
    monkeypatch.setitem(learning.CASES["td3-hopper"]["params"], "buffer_size", 10)
    assert len(set(learning.peer_model("td3-hopper", 0).action_noise())) == 3


@pytest.mark.parametrize("task", zoo.TASKS)
def test_our_ranges_hold_what_zoo_draws_and_its_entry_fixes(task, write, tmp_path):
    pytest.importorskip("rl_zoo3")
    import optuna
    from rl_zoo3.exp_manager import ExperimentManager
    from rl_zoo3.hyperparams_opt import HYPERPARAMS_SAMPLER

    study = zoo.TASKS[task].study()
    template = load_study(str(write(json.dumps(study))), stored={}).template
    manager = ExperimentManager(argparse.Namespace(), study["algorithm"], study["env"], tmp_path)
    entry = manager.read_hyperparameters()[0]
    theirs = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0))
    for _ in range(10):
        sample = HYPERPARAMS_SAMPLER[study["algorithm"]]
        trained = entry | sample(trial := theirs.ask(), 1, 1, {"using_her_replay_buffer": False})
        trained |= trained.pop("policy_kwargs")
        del trained["policy"], trained["n_timesteps"]
        assert zoo.TASKS[task].winner(trial.params, 1)["params"] == trained
        assert template.locate(study | {"params": trained})


def test_our_ties_give_exactly_the_pairs_that_zoo_derives():
    tree = space.parse(zoo_ranges.DQN["gradient_steps"], ("params", "gradient_steps"), [])
    for every in range(1, 11):
        pairs = ({"train_freq": every, "gradient_steps": option} for option in tree.options)
        ours = {ties.resolve({"params": pair})["params"]["gradient_steps"] for pair in pairs}
        assert ours - {0} == {every // subsample for subsample in range(1, min(every, 8) + 1)}


def test_a_held_out_task_gives_a_study_none_of_its_entries(write):
    text = "algorithm: dqn\nenv: CartPole-v1\nsteps: 100_000\n"
    study = load_study(str(write(text + "params: {batch_size: {int: [1, 200]}}")), stored={})

    def first_batch_size():
        point = known_points(study.template, study.baseline)[0]
        return study.template.at(point).config.params.batch_size

    assert first_batch_size() == 64
    with held_out.without("CartPole-v0"):
        assert first_batch_size() == 128
    with held_out.without("Acrobot-v1"):  # it shares an entry
        for_dqn = [entry for entry in portfolio.entries() if "dqn" in entry.algorithms]
        assert not any("LunarLander" in entry.tasks for entry in for_dqn)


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
    with checkouts.unpacked_release() as release:  # a shallow clone has none
        timed = [OURS, RELEASED, FLOOR] if release else [OURS, FLOOR]
    assert main(["sac-hopper", "dqn-cartpole", *options]) == 0

    (saved,) = map(json.loads, path.read_text().splitlines())
    assert {name: len(own) for name, own in saved["turns"].items()} == dict.fromkeys(timed, 2)
    assert all(turn["updates"] == turn["steps"] > 0 for turn in saved["turns"][OURS])
    assert saved["turns"][FLOOR][0]["flops_an_update"] == update_flops(cases.TABLE[0], (4,), 2)
    printed = capsys.readouterr()
    assert "sac-hopper: skipped; not installed: mujoco" in printed.err
    assert "dqn-cartpole: SBX is skipped; not installed: sbx" in printed.err
    assert "| DQN CartPole, 64x64, batch 64 |" in printed.out
    assert f"torch {saved['machine']['torch']}" in printed.out
