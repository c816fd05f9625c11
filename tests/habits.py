"""Environments whose habits show only late in an episode, or in how they restart."""

from typing import ClassVar

import gymnasium as gym
import numpy as np
from awkward import SHARED, Plain, Steady
from gymnasium.vector import AutoresetMode, SyncVectorEnv


class Solar(Plain):
    """Every night is alike, and a day's return is its number. The battery begins at random."""

    def __init__(self, turns, length=40):
        super().__init__(length)
        self.turns, self.day = turns, -(turns == "at reset")

    def reset(self, *, seed=None, options=None):
        self.day += self.turns == "at reset"
        return super().reset(seed=seed)

    def step(self, action):
        outcome = super().step(action)
        self.day += self.turns == "at the end" and outcome[2]
        return outcome

    def look(self):
        return np.float32([self.np_random.random(), self.day * (self.time > 30)])

    def earn(self, action):
        return float(self.day * (self.time == self.length))


class LongSharedClock(Steady):
    def reset(self, *, seed=None, options=None):
        SHARED["clock"] = 0
        return super().reset(seed=seed)

    def step(self, action):
        SHARED["clock"] += 1
        return self.look(), 1.0, SHARED["clock"] >= 100, False, {}


class StoppedClock(Steady):
    """Its second episode never ends."""

    clock = 0

    def step(self, action):
        self.clock += 1
        return self.look(), 1.0, self.clock == 30, False, {}


class Drifting(Steady):
    """As a physics engine, it begins to differ a little on a used copy, and chaos does the rest."""

    resets = 0

    def reset(self, *, seed=None, options=None):
        self.resets += 1
        return super().reset(seed=seed)

    def look(self):
        return np.float32([self.np_random.random(), 1e-12 * self.resets * 2.0**self.time])


class Counted(Plain):
    made: ClassVar[list] = []

    def __init__(self, **options):
        super().__init__()
        self.made.append(options)


class Undeclared(gym.vector.VectorWrapper):
    """Says neither how it restarts nor what its last observations were."""

    def __init__(self, mode, prize):
        copies = [lambda: Steady(3, prize, timed_out=True)] * 2
        super().__init__(SyncVectorEnv(copies, autoreset_mode=AutoresetMode(mode)))
        self.metadata = {}

    def step(self, actions):
        return *super().step(actions)[:4], {}
