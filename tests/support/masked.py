"""Environments that raise on an action that their mask forbids."""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete
from pettingzoo import ParallelEnv


class Strict(gym.Env):
    """Allows two of each dimension's actions at random, in a buffer that it reuses."""

    observation_space = Box(0, 9, (2,))

    def __init__(self, sizes=None, fault=None, terminates=True):
        self.sizes, self.fault, self.terminates = sizes or [9], fault, terminates
        self.action_space = MultiDiscrete(sizes) if sizes else Discrete(9, start=-1)
        self.masks = tuple(np.zeros(size, np.int8) for size in self.sizes)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time, self.length = 0, int(self.np_random.integers(3, 7))
        return self.look()

    def step(self, action):
        taken = np.ravel(action - self.action_space.start)
        assert all(mask[one] for mask, one in zip(self.masks, taken, strict=True)), "forbidden"
        self.time += 1
        (seen, info), over = self.look(), self.time == self.length
        if over and self.terminates:
            self.masks[0][:] = 0
        return seen, taken[0] / 9, over and self.terminates, over and not self.terminates, info

    def look(self):
        for mask in self.masks:
            mask[:] = self.np_random.permutation(len(mask)) < 2
        mask = self.masks if len(self.masks) > 1 else self.masks[0]
        faults = {"missing": None, "empty": [0] * 9, "short": [1, 1], "indices": np.arange(9)}
        mask = faults[self.fault] if self.fault and self.time == 2 else mask
        return np.float32([self.time, self.np_random.random()]), {"action_mask": mask}


def vector(mode):
    return gym.vector.SyncVectorEnv([Strict] * 3, autoreset_mode=mode)


class Table(ParallelEnv):
    """Each agent plays its own `Strict`, and leaves when that ends."""

    metadata, possible_agents = {}, ["us_0", "us_1", "them_0"]

    def __init__(self):
        self.games = {agent: Strict() for agent in self.possible_agents}

    def observation_space(self, agent):
        return Strict.observation_space

    def action_space(self, agent):
        return self.games[agent].action_space

    def reset(self, seed=None, options=None):
        self.agents, seeds = self.possible_agents, np.random.default_rng(seed).integers(99, size=3)
        starts = (self.games[a].reset(seed=int(s)) for a, s in zip(self.agents, seeds, strict=True))
        return tuple(dict(zip(self.agents, one, strict=True)) for one in zip(*starts, strict=True))

    def step(self, actions):
        steps = zip(*(self.games[agent].step(one) for agent, one in actions.items()), strict=True)
        outcome = tuple(dict(zip(actions, one, strict=True)) for one in steps)
        self.agents = [agent for agent in self.agents if not outcome[2][agent]]
        return outcome
