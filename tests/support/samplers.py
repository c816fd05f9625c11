"""Environments that show random samples of many kinds of space."""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

VECTOR, PICTURE = Box(-3, 9, (4,)), Box(0, 255, (8, 9, 3), np.uint8)
SCREEN = Box(0, 255, (36, 36, 1), np.uint8)
OBSERVATIONS = {
    "vector": VECTOR,
    "doubles": Box(-3, 3, (2, 2), np.float64),
    "state": Discrete(9, start=5),
    "picture": PICTURE,
    "dict": Dict(action=MultiDiscrete([3, 2], start=[-1, 7]), on=MultiBinary(2), place=VECTOR),
    "camera": Dict(camera=PICTURE, place=VECTOR),
    "tuple": Tuple([Discrete(4), VECTOR]),
    "screen": SCREEN,
    "screen in a dict": Dict(camera=SCREEN),
    "screen and vector": Dict(camera=SCREEN, place=VECTOR),
    "screen in a tuple": Tuple([SCREEN, VECTOR]),
}
ACTIONS = {
    "plain": Discrete(5),
    "one": Discrete(5, start=-1),
    "dials": MultiDiscrete([3, 4], start=[-1, 7]),
    "switches": MultiBinary(3),
    "forces": Box(np.array([2, -3], np.float32), np.array([10, -1], np.float32)),
}


class Sampler(gym.Env):
    def __init__(self, observations, actions):
        self.observation_space, self.action_space = OBSERVATIONS[observations], ACTIONS[actions]

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed or 0)
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 1.0, False, False, {}


def sampler(observations, actions, **keys):
    kwargs = {"observations": observations, "actions": actions}
    return {"id": "samplers:Sampler", "kwargs": kwargs, "copies": "many"} | keys
