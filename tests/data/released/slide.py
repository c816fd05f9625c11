"""The user's code of these studies. At step 150, `SLIDE_STOP` names a study to stop."""

import json
import os
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import torch


class Slide(gym.Env):
    observation_space = gym.spaces.Box(-9, 9, (2,), np.float32)

    def __init__(self, continuous=False):
        self.action_space = gym.spaces.Box(-1, 1, (1,)) if continuous else gym.spaces.Discrete(2)
        self.total = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = np.array([self.np_random.uniform(-1, 1), 0], np.float32)
        return self.state, {}

    def step(self, action):
        self.total += 1
        if self.total == 150 and (folder := os.getenv("SLIDE_STOP")):
            Path(folder, ".stop").touch()
            time.sleep(2)
        self.state = self.state + np.array([np.sum(action) - 0.5, 1], np.float32) / 4
        return self.state, -abs(float(self.state[0])), False, bool(self.state[1] >= 3), {}


class Learner:
    discrete = True

    def __init__(self, task, rate=0.01):
        self.q = torch.nn.Linear(*task.observation_shape, task.n_actions)
        self.sgd = torch.optim.SGD(self.q.parameters(), rate)

    def act(self, observations, explore):
        values = self.q(observations)
        return (values + explore * torch.rand(values.shape)).argmax(-1)

    def update(self, batch):
        errors = self.q(batch.observation).gather(-1, batch.action[:, None])[:, 0] - batch.reward
        self.sgd.zero_grad()
        errors.square().mean().backward()
        self.sgd.step()
        return errors

    def state_dict(self):
        return self.q.state_dict()

    def load_state_dict(self, state):
        self.q.load_state_dict(state)


class Trainer:
    def __init__(self, task):
        self.env, self.steps = task.make_env(), 0
        self.seen, _ = self.env.reset(seed=task.seed)

    def advance(self, steps):
        for _ in range(steps):
            self.seen, _, _, over, _ = self.env.step(self.act(self.seen))
            self.steps += 1
            if over:
                self.seen, _ = self.env.reset()

    def act(self, observation):
        return int(observation[0] < 0)

    def save(self, folder):
        (folder / "steps.json").write_text(json.dumps(self.steps))

    def load(self, folder):
        self.steps = json.loads((folder / "steps.json").read_text())
