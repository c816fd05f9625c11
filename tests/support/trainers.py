"""Trainers as users might write them, and short ways to run them."""

import threading
from contextlib import closing, suppress

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box

from building import ON_CPU
from paths import EXAMPLES
from trainables.common.code_paths import set_import_paths
from trainables.config import TrainingConfig
from trainables.training.own.training import OwnTraining


class Counter:
    """A trainer that has its own simulator, in which every episode returns the steps so far."""

    def __init__(self, task, gain: int, label="plain"):
        self.gain, self.steps = gain, 0

    def advance(self, steps):
        self.steps += steps
        return [self.gain * self.steps] * 10

    def save(self, folder):
        (folder / "steps").write_text(str(self.steps))

    def load(self, folder):
        self.steps = int((folder / "steps").read_text())


class Herd(Counter):
    def __init__(self, task):
        self.env, self.steps = task.make_env(), 0

    def advance(self, steps):
        self.env.reset()
        while self.env.agents:
            self.env.step(dict.fromkeys(self.env.agents, 4))


class Rollouts:
    """Takes `size` steps at a time, whatever it is asked for, and then counts an update."""

    def __init__(self, task, size: int, evaluates=False):
        self.env, self.size, self.updates, self.progress = task.make_env(), size, 0, []
        self.task, self.eval_env = task, task.make_eval_env() if evaluates else None

    def collect(self, env):
        env.reset()
        for step in range(self.size):
            env.unwrapped.reward = float(self.size * self.updates + step + 1)
            env.step(0)
            env.reset()

    def advance(self, steps):
        self.collect(self.env)
        self.updates += 1
        if self.eval_env:
            self.collect(self.eval_env)
            self.progress.append(self.task.progress)

    def save(self, folder):
        (folder / "updates").write_text(str(self.updates))

    def load(self, folder):
        self.updates = int((folder / "updates").read_text())


class Stubborn(Rollouts):
    def advance(self, steps):
        while True:
            with suppress(BaseException):
                return super().advance(steps)


class Threaded(Rollouts):
    def advance(self, steps):
        (thread := threading.Thread(target=super().advance, args=[steps])).start()
        thread.join()


class Count(gym.Env):
    """Shows the steps of its life, and pays ten times the action."""

    observation_space, action_space = Box(0, np.inf, (1,)), Box(-100, 100, (1,))
    count = 0

    def reset(self, *, seed=None, options=None):
        return np.float32([self.count]), {}

    def step(self, action):
        self.count += 1
        return np.float32([self.count]), 10 * float(action[0]), True, False, {}


def normalized():
    return gym.wrappers.ClipReward(gym.wrappers.NormalizeObservation(Count()), -1, 1)


class Echo:
    """Trains with actions of 1, and then acts as it sees."""

    def __init__(self, task):
        self.envs = [task.make_env() for _ in range(task.n_envs)]
        self.eval_env, self.rewards = task.make_eval_env(), set()
        for env in self.envs:
            env.reset()

    def advance(self, steps):
        for env in self.envs:
            _, reward, ended, *_ = env.step(np.ones(1))
            self.rewards.add(reward)
            if ended:
                env.reset()

    def act(self, observation):
        return observation

    def save(self, folder):
        (folder / "nothing").touch()

    def load(self, folder):
        pass


def training(algorithm, env, steps, params, **keys):
    set_import_paths([EXAMPLES])
    study = {"algorithm": algorithm, "env": env, "steps": steps, "params": params}
    return OwnTraining(TrainingConfig.model_validate(study | ON_CPU | keys))


def finish(run):
    with closing(run):
        while not run.done:
            report = run.advance()
    return report
