"""A policy's input: the newest observation, or the latest few for a recurrent policy."""

import numpy as np

from trainables.common.data import Array


class Window:
    """With a `length`, `seen` is `[seed, environment, length, ...]`, as replay gives it."""

    def __init__(self, length: int, first: Array) -> None:
        self._length, self.seen = length, first
        if length:
            self.seen = np.zeros((*first.shape[:2], length, *first.shape[2:]), first.dtype)
            self.seen[:, :, -1] = first

    def show(self, observation: Array, episode_over: Array, terminal: Array) -> None:
        if not self._length:
            self.seen = observation
            return
        self.seen = np.concatenate([self.seen[:, :, 1:], observation[:, :, None]], 2)
        self.seen[episode_over | terminal, :-1] = 0

    def restore(self, seen: Array, observation: Array, restarted: Array) -> None:
        self.seen = seen if self._length else observation
        if self._length:
            self.seen[restarted] = Window(self._length, observation).seen[restarted]
