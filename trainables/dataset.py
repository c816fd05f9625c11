"""A policy's transitions as arrays, labelled with its values and its greedy actions."""

from collections.abc import Iterable

import numpy as np

from trainables.data import Array
from trainables.playing import Move
from trainables.policy import Policy


def bytes_per_step(policy: Policy) -> int:
    """Roughly."""
    spaces = policy.interface.spaces
    return 2 * np.zeros(spaces.observation_shape, spaces.dtype).nbytes + 24 * spaces.n_actions


def gather(policy: Policy, moves: Iterable[Move], steps: int) -> dict[str, Array]:
    """Of the first `steps` moves. An episode that they leave unfinished counts as truncated."""
    decode, columns = policy.interface.actions.decode, dict[str, Array]()
    for index, move in zip(range(steps), moves, strict=False):
        row = {
            "observations": move.observation,
            "actions": decode(move.action),
            "rewards": move.reward,
            "next_observations": move.successor,
            "terminations": move.terminated,
            "truncations": move.truncated or (index == steps - 1 and not move.terminated),
            "q_values": policy.learner.values(move.shown, move.action[None, None])[0, 0],
            "greedy_actions": decode(move.greedy),
        }
        for name, value in row.items():
            if index == 0:
                columns[name] = np.zeros((steps, *np.shape(value)), np.asarray(value).dtype)
            columns[name][index] = value
    return columns
