import os
import signal

import gymnasium as gym
import numpy as np


class Fence(gym.Env):
    """Its mask forbids the action that pays most, which it takes all the same."""

    observation_space = gym.spaces.Box(0, 1, (1,))
    action_space = gym.spaces.Discrete(3)
    steps = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.look()

    def step(self, action):
        self.time += 1
        Fence.steps += 1
        if Fence.steps == int(os.getenv("FENCE_STOP_AT", 0)):
            signal.raise_signal(signal.SIGINT)
        seen, info = self.look()
        return seen, float(action) + float(seen[0]), self.time == 10, False, info

    def look(self):
        return self.np_random.random(1, np.float32), {"action_mask": np.array([1, 1, 0], np.int8)}
