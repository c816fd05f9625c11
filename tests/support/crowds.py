"""Toy environments that are no plain `gymnasium.Env`, or do not live in this process."""

import os
import time
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete
from pettingzoo import ParallelEnv

from toys import Bits, Constant
from tuner import CallingEnv


class Hunt(ParallelEnv):
    """A wolf earns the bounty by naming the number that it sees, and `wolf_i` lives 2 + 2i steps.

    `wolf_2` comes after the first step, and is cut short with the game. Sheep earn their action.
    """

    metadata = {}

    def __init__(self, pictures=False, continuous=False, sheep_like_wolves=False):
        self.possible_agents = ["sheep_0", "wolf_0", "wolf_1", "wolf_2"]
        self.bounty, self.pictures, self.alike = 1.0, pictures, sheep_like_wolves
        self.seen = Box(0, 255, (1, 6, 6), np.uint8) if pictures else Box(0, 9, (3,))
        self.taken = Box(0, 1, (1,)) if continuous else Discrete(2)

    def observation_space(self, agent):
        return self.seen

    def action_space(self, agent):
        return self.taken if self.alike or "wolf" in agent else Discrete(5)

    def reset(self, seed=None, options=None):
        self.random, self.time = np.random.default_rng(seed), 0
        self.agents = self.possible_agents[:3]
        return self.show(self.agents), {}

    def show(self, agents):
        self.numbers = {agent: int(self.random.integers(2)) for agent in agents}
        if self.pictures:
            return {
                a: np.full((1, 6, 6), 99 * n + self.time, "u1") for a, n in self.numbers.items()
            }
        return {a: np.array([n, int(a[-1]), self.time], "f4") for a, n in self.numbers.items()}

    def step(self, actions):
        assert sorted(actions) == sorted(self.agents)
        self.time += 1
        rewards = {
            agent: self.bounty * (round(np.asarray(action).item()) == self.numbers[agent])
            if self.alike or "wolf" in agent
            else action
            for agent, action in actions.items()
        }
        ends = {agent: agent == f"wolf_{self.time / 2 - 1:g}" != "wolf_2" for agent in actions}
        cuts = dict.fromkeys(actions, self.time == 6)
        new = ["wolf_2"] * (self.time == 1)
        self.agents = [agent for agent in self.agents if not (ends[agent] or cuts[agent])] + new
        return self.show([*actions, *new]), rewards, ends, cuts, {agent: {} for agent in actions}


class Phoenix(Hunt):
    """All who are there earn 1. `wolf_0` dies in the first step, and is back after the second."""

    def __init__(self):
        super().__init__()
        self.possible_agents = ["wolf_0", "wolf_1"]

    def step(self, actions):
        assert sorted(actions) == sorted(self.agents)
        self.time += 1
        self.agents = {1: ["wolf_1"], 6: []}.get(self.time, self.possible_agents)
        ends = {agent: agent not in self.agents for agent in actions}
        paid = dict.fromkeys(actions, 1) | ({"wolf_0": 0} if self.time == 2 else {})
        return self.show(self.possible_agents), paid, ends, {}, {}


def stubborn(agent, observation):
    return 3


def arms(mode="NextStep", goals=False):
    """Copies whose episodes last 2, 3 and 4 steps."""
    makers = [Bits] * 3 if goals else [partial(Constant, length=n) for n in (2, 3, 4)]
    return gym.vector.SyncVectorEnv(makers, autoreset_mode=gym.vector.AutoresetMode(mode))


class Meeting(Constant):
    """A step ends only once `count` processes are in one."""

    def __init__(self, folder, count):
        super().__init__()
        self.folder, self.count = Path(folder), count

    def step(self, action):
        (self.folder / str(os.getpid())).touch()
        for _ in range(6000):
            if len(list(self.folder.iterdir())) >= self.count:
                return super().step(action)
            time.sleep(0.01)
        raise TimeoutError


class Crashing(Constant):
    """Fails after so many good steps of an episode: with an error, or `hard` with its process."""

    def __init__(self, hard=False, after=0):
        super().__init__()
        self.hard, self.after = hard, after

    def step(self, action):
        if self.time < self.after:
            return super().step(action)
        if self.hard:
            os._exit(7)
        raise ZeroDivisionError("no gravity")


def play(agent, seed):
    random, reward = np.random.default_rng(seed), 0.0
    for _ in range(4):
        number = int(random.integers(2))
        reward = float(agent(number, reward) == number)
    return 0, reward


def calling():
    return CallingEnv(play, Discrete(2), Discrete(2))


class Old:
    """As Gym 0.21 had them: no seed for `reset`, and four values from `step`."""

    def __init__(self):
        from gym import spaces

        self.pay = 1.0
        self.observation_space, self.action_space = spaces.Box(0, 9, (1,)), spaces.Discrete(2)

    def reset(self):
        self.time = 0
        return np.zeros(1, "f4")

    def step(self, action):
        self.time += 1
        over = self.time == 3
        return np.full(1, self.time, "f4"), self.pay + action, over, {"TimeLimit.truncated": over}

    def close(self):
        pass
