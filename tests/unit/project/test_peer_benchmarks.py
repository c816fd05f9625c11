"""The benchmarks give their peers what they claim to."""

import argparse

import pytest

from benchmarks import learning, zoo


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
