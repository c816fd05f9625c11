"""An environment whose best return is far from a random policy's."""

import gymnasium as gym
import numpy as np


class Streak(gym.Env):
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
