"""What a training reports, and how it fails."""

import gymnasium as gym
import numpy as np
import pytest
import torch

from building import ON_CPU, toy, trained
from trainables.config import TrainingConfig
from trainables.training.base import Diverged, EvaluationFailed
from trainables.training.suite import build_training


def test_training_leaves_global_random_state_alone():
    before = torch.get_rng_state(), np.random.get_state()[1].copy()
    trained("sac", "toys:Lopsided", 105)
    assert torch.equal(torch.get_rng_state(), before[0])
    assert np.array_equal(np.random.get_state()[1], before[1])


def test_there_is_no_score_before_an_episode_ends():
    run = trained("dqn", toy("Constant", length=25), 100, objective="area_under_curve")
    assert [r.metrics["last_10_average_returns"] for r in run.reports[3:6]] == [None, 25, 25]
    assert [r.metrics["score"] for r in run.reports[3:6]] == [None, 25, 25]


def test_area_under_curve_is_the_mean_over_reports():
    reports = trained("dqn", "toys:Careless", 100, objective="area_under_curve").reports
    curve = [report.metrics["last_10_average_returns"] for report in reports]
    assert reports[-1].metrics["score"] == pytest.approx(np.mean(curve))
    assert reports[-1].metrics["score"] != pytest.approx(curve[-1])


@pytest.mark.parametrize(("every", "reports"), [(None, 20), (40, 3)])
def test_an_objective_that_needs_evaluation_has_one_at_every_report(every, reports):
    keys = {
        "objective": "eval_return",
        "eval": {"every": every},
        "eval_env": toy("Constant", reward=2),
    }
    run = trained("dqn", toy("Constant"), 100, **keys)
    assert [report.metrics["score"] for report in run.reports] == [8] * reports


@pytest.mark.parametrize("fault", ["nan_reward", "nan_observation"])
def test_nan_is_divergence(fault):
    with pytest.raises(Diverged):
        trained("dqn", toy("Scripted", fault=fault), 200)


def test_the_score_is_the_mean_over_the_seeds():
    run = trained("dqn", "toys:Careless", 20, seeds=2)
    first, second = (seed["last_10_average_returns"] for seed in run.seed_metrics())
    assert first != second
    assert run.reports[-1].metrics["score"] == pytest.approx((first + second) / 2)


class Flaky(gym.Env):
    observation_space = gym.spaces.Box(0, 1, (1,))
    action_space = gym.spaces.Discrete(2)
    down = False

    def __init__(self, fragile=False):
        self.fragile = fragile

    def reset(self, *, seed=None, options=None):
        return np.zeros(1, np.float32), {}

    def step(self, action):
        if self.fragile and Flaky.down:
            raise ConnectionError("the simulator is down")
        return np.zeros(1, np.float32), 1.0, True, False, {}


@pytest.mark.parametrize("train_freq", [1, [1, "episode"]])
def test_a_training_outlives_an_error_in_its_evaluation(monkeypatch, train_freq):
    env = f"{__name__}:Flaky"
    params = {"net_arch": [4], "batch_size": 4, "learning_starts": 10, "train_freq": train_freq}
    settings = {"algorithm": "dqn", "env": env, "steps": 20, "seeds": 2, "params": params}
    settings["eval_env"] = {"id": env, "kwargs": {"fragile": True}}
    run = build_training(TrainingConfig.model_validate(settings | ON_CPU))
    monkeypatch.setattr(Flaky, "down", True)
    with pytest.raises(EvaluationFailed) as failed:
        while True:
            run.advance()
    assert isinstance(failed.value.__cause__, ConnectionError)
    assert run.steps == 20 and run.state_dict()
    weights, Flaky.down = run.weights(), False
    assert run.advance().metrics["eval_return"] == 1
    assert run.done and run.weights() == weights
