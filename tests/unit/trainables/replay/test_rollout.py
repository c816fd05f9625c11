import numpy as np

from trainables.common.data import Sampled, Spaces, Step
from trainables.replay.rollout import RolloutBuffer


def test_advantages_stop_at_an_end_and_follow_each_seeds_own_discount():
    gamma, weight = np.array([[0.5], [1]], np.float32), np.array([[0.5], [0]], np.float32)
    buffer = RolloutBuffer(Spaces((1,), True, 2), (4, 2, 1), False, gamma, weight)
    one = np.ones((2, 1))
    for value, ends in ((1, False), (2, True), (4, False)):
        step = Step(*[None] * 4, one * ends > 0, one * ends > 0, None)
        buffer.add(one[..., None], Sampled(one[..., None], one, value * one), one, step)
    buffer.truncate(buffer.ongoing, 8 * one)
    rollout = buffer.rollout()
    assert rollout.advantage[:3, :, 0].T.tolist() == [[1 - 0.25, -1, 1], [2, -1, 5]]
    assert rollout.live[:, 0, 0].tolist() == [True, True, True, False]
