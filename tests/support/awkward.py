"""Environments with the habits of real simulators."""

import fcntl
import itertools
from pathlib import Path
from typing import ClassVar

import gymnasium as gym
import numpy as np
from gymnasium import wrappers
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv

SHARED = {"clock": 0}


class Plain(gym.Env):
    """An episode of `length` steps, each of which earns `prize` for the action 1."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (2,))
    action_space = gym.spaces.Discrete(2)
    built = 0

    def __init__(self, length=7, prize=1.0, offset=0.0, timed_out=False):
        self.length, self.prize, self.offset, self.timed_out = length, prize, offset, timed_out
        Plain.built += 1

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.look(), {}

    def step(self, action):
        self.time += 1
        over, reward = self.time == self.length, self.earn(action)
        return self.look(), reward, over and not self.timed_out, over and self.timed_out, {}

    def look(self):
        self.seen = self.np_random.normal(size=2)
        return np.float32(self.seen + self.offset)

    def earn(self, action):
        return self.prize * float(action)


class Steady(Plain):
    def earn(self, action):
        return self.prize


class Signs(Plain):
    """Pays for naming the sign of what it showed, less its offset."""

    def earn(self, action):
        return self.prize * float(action == (self.seen[0] > 0))


class Unseeded(Plain):
    def look(self):
        return np.float32(np.random.default_rng().integers(2, size=2))


class Global(Plain):
    def look(self):
        return np.float32(np.random.random(2))


class SharedSpace(Plain):
    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.observation_space.seed(seed)
        return super().reset(seed=seed)

    def look(self):
        return self.observation_space.sample()


class Pages(Plain):
    """Each episode is the next page, and returns its number."""

    def __init__(self, turns="at reset", length=2):
        super().__init__(length)
        self.turns, self.page = turns, -1 if turns == "at reset" else 0

    def reset(self, *, seed=None, options=None):
        if self.turns == "unless seeded":
            self.page = self.page + 1 if seed is None else 0
        self.page += self.turns == "at reset"
        return super().reset(seed=seed)

    def step(self, action):
        outcome = super().step(action)
        self.page += self.turns == "at the end" and outcome[2]
        return outcome

    def look(self):
        return np.float32([self.page, self.time])

    def earn(self, action):
        return self.page / self.length


class SharedClock(Steady):
    """The clock shows only in when an episode ends."""

    def reset(self, *, seed=None, options=None):
        SHARED["clock"] = 0
        return super().reset(seed=seed)

    def step(self, action):
        SHARED["clock"] += 1
        return self.look(), 1.0, SHARED["clock"] >= self.length, False, {}


class NoisySharedClock(SharedClock, Unseeded):
    pass


class Seats(Steady):
    """A process has so many seats."""

    taken: ClassVar[list] = []

    def __init__(self, seats):
        super().__init__()
        if len(self.taken) >= seats:
            raise RuntimeError("no seat is free")
        self.taken.append(self)

    def close(self):
        self.taken.remove(self)


class OnceEver(Steady):
    starts = itertools.count()

    def __init__(self):
        super().__init__()
        if next(self.starts):
            raise RuntimeError("it cannot be started again")


class Licensed(Signs):
    def __init__(self, file):
        super().__init__()
        self.lock = Path(file).open("a")  # noqa: SIM115
        try:
            fcntl.flock(self.lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            self.lock.close()
            raise

    def close(self):
        self.lock.close()


class Guarded(Plain):
    def __init__(self, login):
        super().__init__()
        self.login = login


def normalized(form):
    """Its observations lie near 1,000."""

    def single():
        return Signs(offset=1000.0)

    def inner():
        return wrappers.NormalizeObservation(single())

    return {
        "last": lambda: wrappers.TimeLimit(inner(), 99),
        "clipped": lambda: wrappers.TransformObservation(inner(), lambda x: x.clip(-5, 5), None),
        "vector": lambda: wrappers.vector.NormalizeObservation(SyncVectorEnv([single] * 2)),
        "copies": lambda: SyncVectorEnv([inner] * 2),
        "async": lambda: AsyncVectorEnv([inner] * 2),
    }[form]()


def clipped(form):
    """Each step earns 5, and teaches 1."""

    def single():
        return Steady(prize=5.0)

    def inner():
        return wrappers.ClipReward(single(), 0, 1)

    return {
        "single": inner,
        "vector": lambda: wrappers.vector.ClipReward(SyncVectorEnv([single] * 2), 0, 1),
        "copies": lambda: SyncVectorEnv([inner] * 2),
        "async": lambda: AsyncVectorEnv([inner] * 2),
    }[form]()


def uneven(copies):
    return SyncVectorEnv([lambda n=n: Signs(3 + n, 1.0 + n) for n in range(copies)])


class Forgetful(gym.vector.VectorWrapper):
    """Restarts in the same step, and keeps the last observation to itself."""

    def __init__(self):
        copies = [lambda: Steady(3, timed_out=True)] * 2
        super().__init__(SyncVectorEnv(copies, autoreset_mode=AutoresetMode.SAME_STEP))

    def step(self, actions):
        return *super().step(actions)[:4], {}


class ReusedBuffer(Plain):
    """Writes every observation, which is the time, into one array."""

    buffer = np.zeros(2, np.float32)

    def look(self):
        self.buffer[:] = self.time
        return self.buffer


class Doubled(gym.RewardWrapper):
    def reward(self, reward):
        return 2 * reward + 3


class Bonus(gym.Wrapper):
    def step(self, action):
        seen, reward, *rest = self.env.step(action)
        return seen, reward + 10 * (reward == 0), *rest


class Trainer:
    """Keeps an environment in the middle of an episode, and acts on the sign that it sees."""

    def __init__(self, task):
        self.env = task.make_env()
        self.seen = self.env.reset()[0]

    def advance(self, steps):
        for _ in range(steps):
            self.seen, _, over, cut, _ = self.env.step(self.act(self.seen))
            self.seen = self.env.reset()[0] if over or cut else self.seen

    def act(self, observation):
        return int(observation[0] > 0)

    def save(self, folder):
        pass

    def load(self, folder):
        pass
