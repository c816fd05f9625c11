import gymnasium as gym
import numpy as np
import pytest

from building import ON_CPU
from trainables.config import TrainingConfig
from trainables.training.base import EvaluationFailed
from trainables.training.suite import build_training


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
