import numpy as np
import pytest

from stepping import opened, wrapper
from trainables.common.settings import SettingError
from trainables.envs import goal_rules
from trainables.envs.goals import check_goal_rewards

REACHER = {"id": "tuner/GoalReacher-v0"}


def test_relabelled_rewards_pass_through_the_reward_wrappers():
    wrappers = ["awkward:Doubled", wrapper("ClipReward", max_reward=2.5)]
    with opened(REACHER | {"wrappers": wrappers}) as envs:
        envs.reset()
        goals = np.float32([[0, 0], [0.5, 0.5]])
        assert goal_rules(envs).rewards(goals[[0, 0]], goals).tolist() == [2.5, 1]
        check_goal_rewards(envs)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"wrappers": ["awkward:Bonus"]}, "earns 10 would earn 0"),
        ({"wrappers": ["NormalizeReward"]}, "normalize_rewards"),
        ({"frame_skip": 3}, "^frame_skip"),
    ],
)
def test_rewards_that_hindsight_cannot_compute_are_refused(keys, words):
    with opened(REACHER | keys) as envs, pytest.raises(SettingError, match=words):
        check_goal_rewards(envs)
