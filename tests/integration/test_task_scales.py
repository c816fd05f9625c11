"""No task of a list outweighs the others for want of a known scale."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from trainables.envs.config import EnvConfig
from trainables.evaluation.score_range import score_range

STUDY = """
algorithm: dqn
steps: 200
resources: {gpu: 0}
params: {net_arch: [4]}
objective: eval_return
eval: {every: 200, episodes: 1}
env:
  - {id: 'toys:Scripted', kwargs: {quality: 300}, score_range: [100, 500]}
  - {id: 'test_task_scales:Habit', kwargs: {prize: PRIZE}}
"""


class Habit(gym.Env):
    """Pays `wages` in turn, and a prize for keeping to one action, which no random policy does."""

    observation_space = gym.spaces.Box(0, 1, (1,))
    action_space = gym.spaces.Discrete(2)

    def __init__(self, prize=0, wages=(1e-5,)):
        self.prize, self.wages = prize, wages

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.actions = []
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.actions.append(int(action))
        over = len(self.actions) == 20
        reward = self.wages[len(self.actions) % len(self.wages)]
        reward += self.prize * (over and len(set(self.actions)) == 1)
        return np.zeros(1, np.float32), reward, over, False, {}


def test_a_task_whose_random_return_is_near_0_counts_but_does_not_decide_alone(cli, write):
    trained = [
        cli("train", write(STUDY.replace("PRIZE", prize)), "--json").json
        for prize in ("-100", "1", "100")
    ]
    scores = [one["score"] for one in trained]
    assert 0 < scores[0] < scores[1] < scores[2] < 1
    assert (
        cli("train", Path(trained[2]["folder"], "best.yaml"), "--json").json["score"] == scores[2]
    )


@pytest.mark.parametrize(
    ("wages", "wrappers", "ends"),
    [
        ([1, -1], [], (0, 20)),
        ([-1], [], (-20, 0)),
        ([1], [{"TimeLimit": {"max_episode_steps": 1000}}], (20, 1000)),
    ],
)
def test_a_guessed_range_is_as_wide_as_what_is_at_stake(wages, wrappers, ends):
    env = {"id": "test_task_scales:Habit", "kwargs": {"wages": wages}, "wrappers": wrappers}
    assert score_range(EnvConfig.model_validate(env)) == pytest.approx(ends)
