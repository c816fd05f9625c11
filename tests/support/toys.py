"""Tiny environments with known answers."""

import array
import os
import random
import sys
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple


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


class Labelled(Constant):
    def __init__(self, label):
        super().__init__()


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
        if fault == "hang":
            time.sleep(3600)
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


class Wanderer(gym.Env):
    """Has a generator of its own, and counts its episodes. With `hidden`, C keeps its place."""

    observation_space = Box(-np.inf, np.inf, (2,), np.float32)
    action_space = Discrete(2)

    def __init__(self, hidden=False):
        self.place = array.array("d", [0.0]) if hidden else [0.0]
        self.episodes, self.visits = 0, {}

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.wind = random.Random(seed)
        self.episodes += 1
        self.place[0], self.time = np.random.random() + self.episodes / 10, 0
        return self.look(), {}

    def look(self):
        return np.array([self.place[0], self.time], np.float32)

    def step(self, action):
        self.place[0] += action - self.wind.random()
        self.time += 1
        square = (round(self.place[0]), action)
        self.visits[square] = self.visits.get(square, 0) + 1
        return self.look(), 1 / self.visits[square], False, self.time == 23, {}


class Paced(Wanderer):
    """Takes `pause` seconds a step. Reads its reward from the file `prize`, and adds a line to the
    file `diary` at each step: its seed, its own count of steps, its process and its node."""

    def __init__(self, pause=0.0, prize=None, diary=None):
        super().__init__()
        self.pause, self.diary, self.total = pause, diary, 0
        self.prize = float(Path(prize).read_text()) if prize else 1.0

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.seed = seed
        return super().reset(seed=seed)

    def step(self, action):
        time.sleep(self.pause)
        if Path("broken").exists():
            raise ConnectionError("the simulator is gone")
        self.total += 1
        if self.diary and "tuner.cli" not in sys.modules:  # not in the driver's checks
            with Path(self.diary).open("a") as file:
                file.write(f"{self.seed} {self.total} {os.getpid()} {os.getenv('TOY_NODE')}\n")
        seen, reward, *rest = super().step(action)
        return seen, reward * self.prize, *rest


class Remote(gym.Env):
    """Shows the time and noise that no seed repeats, from a simulator at a port of its own."""

    action_space = Discrete(2)

    def __init__(self, pictures=False):
        self.observation_space = Box(0, 255, (1, 6, 6), np.uint8 if pictures else np.float32)
        self.simulator, self.port = random.SystemRandom(), os.urandom(8).hex()

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return self.look(), {}

    def look(self):
        seen = [self.time, *self.simulator.randbytes(35)]
        return np.array(seen, self.observation_space.dtype).reshape(1, 6, 6)

    def step(self, action):
        self.time += 1
        return self.look(), 1.0, False, self.time == 10, {}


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


class Bits(gym.Env):
    """Flip one bit at a time until all match the goal's. Its rules take one goal, or `batches`."""

    def __init__(self, size=4, batches=False, continuous=False):
        self.size, self.axis = size, -1 if batches else None
        keys = ("observation", "achieved_goal", "desired_goal")
        self.observation_space = Dict({key: MultiBinary(size) for key in keys})
        self.action_space = Box(-1, 1, (size,), np.float32) if continuous else Discrete(size)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        (self.bits, self.goal), self.time = self.np_random.integers(2, size=(2, self.size)), 0
        return self.look(), {}

    def look(self):
        return {"observation": self.bits, "achieved_goal": self.bits, "desired_goal": self.goal}

    def compute_terminated(self, achieved_goal, desired_goal, info):
        return (achieved_goal == desired_goal).all(self.axis)

    def compute_reward(self, achieved_goal, desired_goal, info):
        return self.compute_terminated(achieved_goal, desired_goal, info) - 1.0

    def step(self, action):
        flipped = action.argmax() if np.ndim(action) else action
        self.bits = self.bits ^ (np.arange(self.size) == flipped)
        self.time += 1
        reward = self.compute_reward(self.bits, self.goal, {})
        return self.look(), reward, reward == 0, self.time == self.size, {"is_success": reward == 0}


def bits_with_a_camera():
    def look(seen):
        return seen | {"a camera": np.uint8(60 * seen["observation"]).repeat(4).reshape(4, 4, 1)}

    space = Dict(Bits().observation_space.spaces | {"a camera": Box(0, 255, (4, 4, 1), np.uint8)})
    return gym.wrappers.TransformObservation(Bits(), look, space)


class NeedsInfo(Bits):
    def compute_reward(self, achieved_goal, desired_goal, info):
        return info["distance"]


class Recall(gym.Env):
    """Shows a side once, and pays for naming it after `delay` blank steps."""

    observation_space = Box(-1, 1, (2,), np.float32)
    action_space = Discrete(2)

    def __init__(self, delay=3):
        self.delay = delay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side, self.time = int(self.np_random.integers(2)), 0
        return np.array([2 * self.side - 1, 0], np.float32), {}

    def step(self, action):
        self.time += 1
        over = self.time > self.delay
        seen = np.array([0, self.time == self.delay], np.float32)
        return seen, float(over and action == self.side), over, False, {}


class Dials(Match):
    """`Match` on the first of two dials, and half as much for turning the second to 8."""

    action_space = MultiDiscrete([3, 2], start=[-1, 7])

    def step(self, action):
        assert self.action_space.contains(action)
        return self.show(), (action[0] == self.shown - 1) + (action[1] == 8) / 2, True, False, {}


class Lamp(Constant):
    """Shows a 6x8 colour image whose left half is red, 15 brighter at each step."""

    observation_space = Box(0, 255, (6, 8, 3), np.uint8)

    def render(self):
        image = np.zeros((6, 8, 3), np.uint8)
        image[:, :4, 0] = 15 * (self.time + 1)
        return image

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.render(), {}

    def step(self, action):
        _, *rest = super().step(action)
        return self.render(), *rest


class Riddle(gym.Env):
    """Pays for saying whether a picture, a number and a sentence are mostly ones."""

    action_space = Discrete(2)
    observation_space = Dict(
        {
            "a number": Discrete(2),
            "senses": Tuple([Text(20), Box(0, 255, (5, 5, 3), np.uint8)]),
        }
    )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.bits = self.np_random.integers(2, size=3)
        return self.look(), {}

    def look(self):
        number, word, lit = self.bits
        sentence = ("red key blue door", "blue key red door")[word]
        return {"a number": number, "senses": (sentence, np.full((5, 5, 3), 255 * lit, np.uint8))}

    def step(self, action):
        return self.look(), float(action == (self.bits.sum() > 1)), True, False, {}


def match_expert(observation):
    return int(observation) - 6
