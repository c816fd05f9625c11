import numpy as np

from trainables.common.data import Step
from trainables.common.episodes import Episodes


def test_averages_and_their_bests():
    episodes, done = Episodes((1, 1)), np.ones((1, 1), bool)
    for value in [50, *[0] * 9, *range(100), *[0] * 5]:
        episodes.add(Step(None, None, np.full((1, 1), value), None, done, done, None), 0)
    assert episodes.averages(0) == {
        "last_10_average_returns": 48.5,
        "best_last_10_average_returns": 94.5,
        "last_100_average_returns": 49.4,
        "best_last_100_average_returns": 49.5,
    }
