import pytest
from pydantic import ValidationError

from trainables.envs.config import EnvConfig


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"n_envs": 1e6}, "65536"),
        ({"wrappers": [{"ClipReward": {"max_reward": 1}}]}, "unknown key"),
    ],
)
def test_bad_settings_are_refused(keys, words):
    with pytest.raises(ValidationError, match=words):
        EnvConfig(id="CartPole-v1", **keys)
