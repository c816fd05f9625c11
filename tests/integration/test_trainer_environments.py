"""A user's trainer keeps the statistics of its observations, and is scored on whole rewards."""

import json
from contextlib import closing

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box
from test_trainer_budget import finish, training

from trainables.common import archive


class Count(gym.Env):
    """Shows the steps of its life, and pays ten times the action."""

    observation_space, action_space = Box(0, np.inf, (1,)), Box(-100, 100, (1,))
    count = 0

    def reset(self, *, seed=None, options=None):
        return np.float32([self.count]), {}

    def step(self, action):
        self.count += 1
        return np.float32([self.count]), 10 * float(action[0]), True, False, {}


def normalized():
    return gym.wrappers.ClipReward(gym.wrappers.NormalizeObservation(Count()), -1, 1)


class Echo:
    """Trains with actions of 1, and then acts as it sees."""

    def __init__(self, task):
        self.envs = [task.make_env() for _ in range(task.n_envs)]
        self.eval_env, self.rewards = task.make_eval_env(), set()
        for env in self.envs:
            env.reset()

    def advance(self, steps):
        for env in self.envs:
            _, reward, ended, *_ = env.step(np.ones(1))
            self.rewards.add(reward)
            if ended:
                env.reset()

    def act(self, observation):
        return observation

    def save(self, folder):
        (folder / "nothing").touch()

    def load(self, folder):
        pass


ECHO, NORMALIZED = f"{__name__}:Echo", f"{__name__}:normalized"
SEEN = [0, *(count for count in range(1, 41) for _ in ("step", "reset"))]
FIRST_SIGHT = -np.mean(SEEN) / np.std(SEEN)


def test_the_statistics_of_training_are_frozen_wherever_it_plays(cli, write):
    study = {"algorithm": ECHO, "env": NORMALIZED, "steps": 40, "eval": {"episodes": 1}}
    write(json.dumps(study))
    (run,) = cli("train", "study.yaml", "--out", "out", "--json").json["runs"]
    assert run["eval_return"] == pytest.approx(10 * FIRST_SIGHT, rel=1e-3)
    assert cli("eval", "out", "--json").json["eval_return"] == pytest.approx(run["eval_return"])


def test_they_outlast_a_resume_and_rewards_are_clipped_for_learning_only():
    first, second = (training(ECHO, NORMALIZED, 40, {}) for _ in range(2))
    assert (finish(first).metrics["score"], first._trainer.rewards) == (10, {1})
    with closing(second):
        second.load_state_dict(archive.unpack(archive.pack(first.state_dict())))
        assert second._trainer.eval_env.reset()[0] == pytest.approx([FIRST_SIGHT], rel=1e-3)
