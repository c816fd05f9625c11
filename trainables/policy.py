"""One seed's trained networks, as a function from an environment's observations to its actions."""

from collections.abc import Mapping
from contextlib import closing
from typing import Any

import gymnasium as gym
import numpy as np
import torch

from trainables.accelerate import Accelerator
from trainables.algorithms import ALGORITHMS
from trainables.algorithms.base import Task
from trainables.config import TrainingConfig
from trainables.data import Array
from trainables.envs.alone import make_env
from trainables.envs.interface import interface_of
from trainables.window import Window

_NO = np.zeros((1, 1), bool)


class Misfit(ValueError):
    """The weights are not those of this configuration on this environment."""


class Policy:
    """`policy(observation)` is the greedy action. It runs on the CPU, and can be pickled.

    Its interface is that call, `reset` and `make_env`.
    """

    def __init__(
        self,
        config: TrainingConfig,
        weights: Mapping[str, Array],
        spaces: tuple[gym.Space[Any], gym.Space[Any]] | None = None,
    ) -> None:
        """For one task and one seed. Without `spaces`, the environment is built to find them."""
        if spaces is None:
            with closing(make_env(config.first_env)) as env:
                spaces = env.observation_space, env.action_space
        self._made_of = (config, dict(weights), spaces)
        self.config, self.interface = config, interface_of(*spaces, config.first_env)
        task = Task(self.interface.spaces, [config.seed], config.steps)
        self.learner = ALGORITHMS[config.algorithm](
            config.params.resolve(task.spaces), task, Accelerator(compile=False, allow_gpu=False)
        )
        for name, own in self.learner.weights().items():
            if name not in weights or weights[name].shape != own.shape:
                raise Misfit(f"its '{name}' is not of the size that the environment now needs")
            self.learner.state[name].copy_(torch.tensor(weights[name]))
        self._window: Window | None = None

    def __call__(self, observation: Any) -> Any:
        return self.interface.actions.decode(self.learner.greedy(self.look(observation))[0, 0])

    def reset(self) -> None:
        """Forgets the observations so far. A recurrent policy needs this between episodes."""
        self._window = None

    def make_env(self, render: bool = False) -> gym.Env[Any, Any]:
        """The environment that it is evaluated on, with its wrappers and preprocessing."""
        return make_env(self.config.eval_env or self.config.first_env, render)

    def look(self, observation: Any) -> Array:
        """Takes in an observation, and returns what the learner is to be shown."""
        seen = self.encoded(observation)[None, None]
        if self._window is None:
            self._window = Window(self.learner.params.looks, seen)
        else:
            self._window.show(seen, _NO, _NO)
        return self._window.seen

    def encoded(self, observation: Any) -> Array:
        spaces, wanted = self.interface.spaces, self._made_of[2][0]
        try:
            seen = np.array(self.interface.sight.encode(observation), spaces.dtype)
        except (TypeError, ValueError, KeyError, IndexError):
            seen = None
        if seen is None or seen.shape != spaces.observation_shape:
            raise ValueError(f"a policy takes one observation of {wanted}, as its make_env() gives")
        return seen

    def __reduce__(self) -> tuple[Any, ...]:
        return Policy, self._made_of
