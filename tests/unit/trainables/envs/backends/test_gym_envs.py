import numpy as np
import pytest

from building import toy
from stepping import env, opened, steps_of


def test_a_time_limit_gives_the_true_last_observation_and_no_extra_step():
    steps = steps_of(toy("Constant", length=2), [0] * 4)
    assert [step.successor.item() for step in steps] == [1, 2, 1, 2]
    assert [step.observation.item() for step in steps] == [1, 0, 1, 0]
    assert [step.episode_over.item() for step in steps] == [False, True, False, True]
    assert not any(step.terminal.item() for step in steps)


def test_copies_and_purposes_get_their_own_episodes():
    def starts(purpose):
        with opened("CartPole-v1", 2, purpose) as envs:
            return envs.reset()[0]

    first, again, other = map(starts, "aab")
    assert np.array_equal(first, again)
    assert len({row.tobytes() for row in (*first, *other)}) == 4


def test_an_observation_of_the_wrong_size_is_an_error():
    with pytest.raises(ValueError, match="not one of"):
        steps_of("toys:Misdeclared", [])


def test_only_a_terminal_observation_may_lie_outside_its_space():
    assert steps_of("habits:Absorbed", [0] * 7)[-1].terminal.item()
    with pytest.raises(ValueError, match="not in its space"):
        steps_of(env("habits:Absorbed", timed_out=True), [0] * 7)
