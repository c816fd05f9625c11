"""Environments of each kind whose `info` has known values."""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete
from pettingzoo import ParallelEnv

BURNT = (3.0, 1.0, 6.0, 2.0)
AGGREGATES = {"sum": 12, "mean": 3, "last": 2, "min": 1, "max": 6}
METRICS = {name: {"info": "fuel", "per_episode": name} for name in AGGREGATES} | {
    "bumps": "bump",
    "nested": "costs.fuel",
}
EXPECTED = AGGREGATES | {"bumps": 1, "nested": 12}


class Meter(gym.Env):
    """Burns `BURNT`, bumps in its first step only, and reuses its `info`, as simulators do."""

    observation_space, action_space = Box(0, 9, (1,)), Discrete(2)

    def __init__(self, fuel=None, random=False, length=4):
        self.fuel, self.random, self.length, self.info = fuel, random, length, {}

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        self.info.clear()
        self.info["fuel"] = 100.0  # no step's, so it must not count
        return np.zeros(1, "f4"), self.info

    def step(self, action):
        burnt = BURNT[self.time % 4] + self.random * self.np_random.random()
        self.time += 1
        self.info.clear()
        self.info.update(fuel=self.fuel or np.float64(burnt), costs={"fuel": burnt})
        self.info.update({"bump": True} if self.time == 1 else {})
        return np.full(1, self.time % 9, "f4"), 1.0, self.time == self.length, False, self.info


class Copying(gym.Wrapper):
    """Gymnasium's own vector keeps a last step's `info` while it resets."""

    def step(self, action):
        *outcome, info = self.env.step(action)
        return *outcome, dict(info)


def vector(mode):
    mode = gym.vector.AutoresetMode(mode)
    return gym.vector.SyncVectorEnv([lambda: Copying(Meter())] * 2, autoreset_mode=mode)


class Convoy(ParallelEnv):
    """Its two trucks burn a `Meter`'s fuel on average."""

    metadata = {}
    possible_agents = ["truck_0", "truck_1"]

    def observation_space(self, agent):
        return Meter.observation_space

    def action_space(self, agent):
        return Meter.action_space

    def reset(self, seed=None, options=None):
        self.meter, self.agents = Meter(), self.possible_agents
        return dict.fromkeys(self.agents, self.meter.reset()[0]), {}

    def step(self, actions):
        *outcome, info = self.meter.step(0)
        first, second = agents = self.agents
        self.agents = [] if outcome[2] else agents
        infos = {first: info | {"fuel": info["fuel"] - 1}, second: {"fuel": info["fuel"] + 1}}
        return *(dict.fromkeys(agents, one) for one in outcome), infos


class Driver:
    """A user's trainer, which abandons an episode whenever it is called."""

    def __init__(self, task):
        self.env = task.make_env()

    def advance(self, steps):
        self.env.reset()
        self.drive()
        self.env.reset()
        while not self.drive():
            pass

    def drive(self):
        if hasattr(self.env, "possible_agents"):
            self.env.step(dict.fromkeys(self.env.agents, 0))
            return not self.env.agents
        return self.env.step(0)[2]

    def act(self, observation):
        return 0

    def save(self, folder):
        (folder / "nothing").touch()

    def load(self, folder):
        pass
