"""Short ways to build and step environments."""

from contextlib import closing

import numpy as np

from trainables.envs import make_envs
from trainables.envs.config import EnvConfig
from trainables.training.diagnostics.env_info import resolve_env


def env(name, /, **kwargs):
    return {"id": name, "kwargs": kwargs}


def wrapper(name, /, **kwargs):
    return {"id": name, "kwargs": kwargs}


def resolved(config):
    return resolve_env(EnvConfig.model_validate(config))


def opened(config, copies=1, purpose="test"):
    return closing(make_envs(EnvConfig.model_validate(config), [0], copies, purpose))


def steps_of(config, actions, copies=1):
    """Every copy takes each of `actions` in turn."""
    with opened(config, copies) as envs:
        envs.reset()
        return [envs.step(np.array([[action] * copies])) for action in actions]


def observations_of(config, steps=0):
    """The first observation, and those after `steps` steps of action 2."""
    with opened(config) as envs:
        first = envs.reset()[0, 0]
        return [first, *(envs.step(np.array([[2]])).observation[0, 0] for _ in range(steps))]
