"""Environments whose habits show only late in an episode, or in how they restart."""

from typing import ClassVar

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from awkward import SHARED, Plain, Steady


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


class Options(Plain):
    """Pays for naming the sign of what it showed. Each option changes something else."""

    def __init__(self, prize=1.0, units=1.0, view="plain", noise=0.0, rooms=2, padding=0):
        super().__init__(10, prize)
        self.units, self.view, self.noise, self.rooms = units, view, noise, rooms
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (rooms + padding,))

    def look(self):
        self.seen, blur = self.np_random.normal(size=2)
        shown = self.units * self.seen + self.noise * blur
        shown = shown if self.view == "plain" else np.cos(shown)
        return np.full(self.observation_space.shape, shown, np.float32)

    def earn(self, action):
        return self.prize * (1 if action == (self.seen > 0) else -1) + 2 - self.rooms


class Absorbed(Plain):
    """Shows -1 once all is over."""

    observation_space = gym.spaces.Discrete(7)

    def look(self):
        return self.time if self.time < self.length else -1
