"""Environments with the faults that people's own have, and sound ones that look like them."""

import argparse
import random
import time

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete


class Sound(gym.Env):
    """Shows two random numbers, for ten steps."""

    observation_space = Box(0, 1, (2,))
    action_space = Discrete(2)
    length, info = 10, {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.start()
        return self.look(), {}

    def start(self):
        self.time = 0

    def look(self):
        return self.np_random.random(2, np.float32)

    def pay(self, action):
        return float(action)

    def step(self, action):
        self.time += 1
        return self.look(), self.pay(action), self.time >= self.length, False, self.info


class OwnSeed(Sound):
    def __init__(self, way):
        self.way, self.own = way, random.Random(3)

    def start(self):
        self.time = 0
        if self.way == "global":
            np.random.seed(7)
        if self.way == "super":
            gym.Env.reset(self, seed=7)
        draw = {
            "local": lambda: np.random.default_rng(7).random((11, 2)),
            "global": lambda: np.random.random((11, 2)),
            "super": lambda: self.np_random.random((11, 2)),
            "constructor": lambda: [[self.own.random()] * 2 for _ in range(11)],
            "none": lambda: np.random.default_rng().random((11, 2)),
            "seeded for it": lambda: np.random.random((11, 2)),
        }
        self.rows = np.float32(draw[self.way]())

    def look(self):
        return self.rows[self.time]


class Careless(Sound):
    def pay(self, action):
        return np.random.random()


class Maze(Sound):
    """Has no chance, once it is laid out."""

    def __init__(self):
        self.walls = np.random.default_rng(0).integers(2, size=(11, 2)).astype(np.float32)

    def look(self):
        return self.walls[self.time]


class Days(Sound):
    day = 0

    def start(self):
        self.time, self.day = 0, self.day + 1

    def pay(self, action):
        return self.day


class Forgetful(Sound):
    time = 0

    def start(self):
        pass


class Long(Sound):
    def __init__(self, length):
        self.length = length


class Winner(Sound):
    def __init__(self, key):
        self.info = {key: True, "distance": 0.0}


class Shows(Sound):
    """Its `space` is named, and it shows `value` from step `since` on."""

    SPACES = {
        "code": Discrete(3),
        "codes": MultiDiscrete([3, 3]),
        "image": Box(0, 255, (8, 8, 3), np.uint8),
        "whole": Box(0, 100, (2,), np.int64),
        "floats": Box(0, 1, (2,)),
    }

    def __init__(self, space, value, part=False, since=0):
        self.space, self.value, self.part = self.SPACES[space], value, part
        self.since, self.total = since, 0
        self.observation_space = Dict(a=Discrete(2), b=self.space) if part else self.space

    def look(self):
        self.total += 1
        value = self.value if self.total > self.since else 0
        seen = value
        if self.space.shape:
            seen = np.zeros(self.space.shape, float if isinstance(value, str) else type(value))
            seen[..., -1] = float(value)
        return {"a": 0, "b": seen} if self.part else seen


class Bounded(Sound):
    def __init__(self, high):
        self.action_space = Box(-float(high), float(high), (1,))

    def pay(self, action):
        return 0.0


class TwoAims(Sound):
    def pay(self, action):
        return np.array([1.0, 2.0])


def two_aims_twice():
    """A vector environment."""

    class Stacked(gym.vector.VectorRewardWrapper):
        def rewards(self, rewards):
            return np.stack([rewards, rewards], 1)

    return Stacked(gym.vector.SyncVectorEnv([Sound] * 2))


def twice(name):
    return gym.vector.SyncVectorEnv([globals()[name]] * 2)


def limited_twice():
    return gym.wrappers.TimeLimit(gym.make("MountainCar-v0"), 1000)


class Goal(Sound):
    observation_space = Dict(achieved_goal=Box(0, 1, (1,)), desired_goal=Box(0, 1, (1,)))

    def __init__(self, listens):
        self.listens = listens

    def look(self):
        place, self.goal = self.np_random.random((2, 1), np.float32)
        return {"achieved_goal": place, "desired_goal": self.goal}

    def compute_reward(self, achieved_goal, desired_goal, info):
        return -np.abs(achieved_goal - (desired_goal if self.listens else self.goal)).sum(-1)


class Parses(Sound):
    def __init__(self):
        argparse.ArgumentParser().parse_args()


class Averages(Sound):
    def __init__(self, fast=5, slow=40):
        self.legal = fast < slow

    def start(self):
        assert self.legal, "fast must be below slow"
        self.time = 0


class Stuck(Sound):
    def pay(self, action):
        time.sleep(3600)


class Counted(Sound):
    """Draws from a generator of its module, and allows one open copy."""

    shared, opened = random.Random(0), []

    def __init__(self):
        assert not self.opened
        self.opened.append(self)

    def pay(self, action):
        return self.shared.random()

    def close(self):
        self.opened.clear()


class Heavy(Sound):
    def __init__(self, megabytes):
        self.terrain = np.ones(megabytes * 1_000_000, np.uint8)


class Wide(Sound):
    """`width` shapes the observation, and `prize` the reward."""

    def __init__(self, width=2, prize=1.0):
        self.observation_space, self.prize = Box(0, 1, (width,)), prize

    def look(self):
        return self.np_random.random(self.observation_space.shape, np.float32)

    def pay(self, action):
        return self.prize


class Map(Sound):
    """Shows a grid of noise, alone or between two other parts."""

    def __init__(self, shape=(16, 16, 2), dtype="float32", part=False):
        self.grid, self.part = Box(0, 1, tuple(shape), np.dtype(dtype).type), part
        parts = Dict(a=Discrete(3), map=self.grid, z=Box(0, 1, (2,)))
        self.observation_space = parts if part else self.grid

    def look(self):
        seen = (self.np_random.random(self.grid.shape) < 0.5).astype(self.grid.dtype)
        return {"a": 1, "map": seen, "z": np.ones(2, np.float32)} if self.part else seen
