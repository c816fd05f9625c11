"""Tiny environments with known answers."""

import os
import random

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete


class Constant(gym.Env):
    """Pays `reward` at each step and shows the time. Ends by a time limit unless `terminates`."""

    observation_space = Box(0, np.inf, (1,), np.float32)

    def __init__(self, reward=1.0, length=4, terminates=False, continuous=False, clock=1.0):
        self.reward, self.length, self.terminates, self.clock = reward, length, terminates, clock
        self.action_space = Box(-1, 1, (1,), np.float32) if continuous else Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.time += 1
        over = self.time == self.length
        seen = np.full(1, self.time * self.clock, np.float32)
        return seen, self.reward, over and self.terminates, over and not self.terminates, {}


class Scripted(Constant):
    """Each episode returns `quality`, whatever the policy. `fault` strikes at step 30."""

    def __init__(self, quality=1.0, fault=None, length=4):
        super().__init__(reward=quality / length, length=length)
        self.fault, self.total = fault, 0

    def step(self, action):
        self.total += 1
        seen, reward, *rest = super().step(action)
        fault = self.fault if self.total >= 30 else None
        if fault == "raise":
            raise RuntimeError("the simulator broke")
        if fault == "exit":
            os._exit(1)
        if fault == "nan_observation":
            seen = seen * np.nan
        return seen, np.nan if fault == "nan_reward" else reward, *rest


class Misdeclared(Constant):
    observation_space = Box(0, np.inf, (3,), np.float32)


class Careless(Constant):
    """Draws from the global generators."""

    def step(self, action):
        self.reward = np.random.random() + random.random()
        return super().step(action)


class Match(gym.Env):
    """Shows one of 5, 6, 7 and pays for answering with -1, 0, 1 in that order."""

    observation_space = Discrete(3, start=5)
    action_space = Discrete(3, start=-1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.shown = int(self.np_random.integers(3))
        return self.show(), {}

    def show(self):
        return 5 + self.shown

    def step(self, action):
        assert self.action_space.contains(action)
        right = action == self.shown - 1
        return self.show(), float(right), True, False, {"is_success": True} if right else {}


class MatchPicture(Match):
    """`Match`, shown as a bright column of a colour image with its channels last."""

    observation_space = Box(0, 255, (8, 9, 3), np.uint8)

    def show(self):
        image = np.zeros((8, 9, 3), np.uint8)
        image[:, 3 * self.shown + 1, 1] = 255
        return image


class Lopsided(gym.Env):
    """Pays most for the corner (10, -3) of bounds that do not surround zero."""

    observation_space = Box(-1, 1, (1,), np.float32)
    action_space = Box(np.array([2, -3], np.float32), np.array([10, -1], np.float32))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        assert self.action_space.contains(action)
        return np.zeros(1, np.float32), (action[0] - 10) / 8 - (action[1] + 3) / 2, True, False, {}


class Unbounded(Lopsided):
    action_space = Box(-np.inf, np.inf, (1,), np.float32)


class Scaled(gym.RewardWrapper):
    def __init__(self, env, factor=2.0):
        super().__init__(env)
        self.factor = factor

    def reward(self, reward):
        return reward * self.factor


gym.register("ToyRegistered-v0", Constant, kwargs={"reward": 3.0})
