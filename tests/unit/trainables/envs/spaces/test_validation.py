import pytest
from gymnasium.spaces import Discrete

from stepping import env, steps_of
from trainables.envs.config import EnvConfig
from trainables.envs.spaces.interface import interface_of
from trainables.envs.spaces.validation import ObservationError


@pytest.mark.parametrize(
    ("kwargs", "words"),
    [
        ({"space": "image", "value": 0.5, "since": 40}, "do not survive its declared uint8"),
        ({"space": "image", "value": 1000}, "1000 becomes 232"),
        ({"space": "code", "value": -1, "since": 40}, "not in its space"),
        ({"space": "codes", "value": -1, "part": True, "since": 40}, "not in its space"),
    ],
)
def test_an_observation_that_encoding_would_corrupt_stops_training(kwargs, words):
    with pytest.raises(ObservationError, match=words):
        steps_of(env("flawed:Shows", **kwargs), [0] * 100)


@pytest.mark.parametrize(
    ("kwargs", "last_entry"),
    [
        ({"space": "image", "value": 127.5}, 127),
        ({"space": "whole", "value": 0.9}, 0.9),
        ({"space": "whole", "value": 50.5, "part": True}, 50),
    ],
)
def test_a_harmless_misfit_is_accepted(kwargs, last_entry):
    step = steps_of(env("flawed:Shows", **kwargs), [0] * 100)[-1]
    assert step.observation.flat[-1] == pytest.approx(last_entry)


def test_a_policy_accepts_what_training_would_refuse():
    played = interface_of(Discrete(3), Discrete(2), EnvConfig(id="any"), strict=False)
    assert played.observations.encode(-1).tolist() == [0, 0, 1]
