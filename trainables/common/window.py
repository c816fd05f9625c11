"""A policy's input: the newest observation, or the latest few for a recurrent policy."""

import numpy as np

from trainables.common.data import Array


class Window:
    """With a `length`, `inputs` is `[seed, environment, length, ...]`, as replay gives it."""

    def __init__(self, length: int, first: Array) -> None:
        self._length, self.inputs = length, first
        if length:
            self.inputs = np.zeros((*first.shape[:2], length, *first.shape[2:]), first.dtype)
            self.inputs[:, :, -1] = first

    def push(self, observation: Array, episode_over: Array, terminal: Array) -> None:
        if not self._length:
            self.inputs = observation
            return
        self.inputs = np.concatenate([self.inputs[:, :, 1:], observation[:, :, None]], 2)
        self.inputs[episode_over | terminal, :-1] = 0

    def restore(self, inputs: Array, observation: Array, restarted: Array) -> None:
        self.inputs = inputs if self._length else observation
        if self._length:
            self.inputs[restarted] = Window(self._length, observation).inputs[restarted]
