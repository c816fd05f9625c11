import pytest

from trainables.envs.config import EnvConfig
from trainables.evaluation.score_range import score_range


@pytest.mark.parametrize(
    ("wages", "wrappers", "ends"),
    [
        ([1, -1], [], (0, 20)),
        ([-1], [], (-20, 0)),
        ([1], [{"id": "TimeLimit", "kwargs": {"max_episode_steps": 1000}}], (20, 1000)),
    ],
)
def test_an_estimated_range_is_as_wide_as_the_rewards_at_stake(wages, wrappers, ends):
    env = {"id": "streaks:Streak", "kwargs": {"wages": wages}, "wrappers": wrappers}
    assert score_range(EnvConfig.model_validate(env)) == pytest.approx(ends)
