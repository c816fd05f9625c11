import threading

import pytest
from gymnasium.spaces import Discrete

from crowds import calling
from tuner import CallingEnv


def test_actions_reach_the_simulator_and_closing_leaves_no_thread():
    before, env, outcomes = threading.active_count(), calling(), []
    number, _ = env.reset(seed=0)
    for right in (True, False, True, True):
        number, reward, terminated, *_ = env.step(number if right else 1 - number)
        outcomes.append((reward, terminated))
    assert outcomes == [(1, False), (0, False), (1, False), (1, True)]
    env.reset()
    env.close()
    assert threading.active_count() == before


def test_a_reset_unwinds_the_game_and_its_errors_are_raised():
    unwound = []

    def play(agent, seed):
        try:
            return agent(0) / 0
        finally:
            unwound.append(seed)

    env = CallingEnv(play, Discrete(2), Discrete(2))
    env.reset(seed=0), env.reset()
    assert len(unwound) == 1
    with pytest.raises(ZeroDivisionError):
        env.step(1)
    assert calling().reset(seed=1) == calling().reset(seed=1)
