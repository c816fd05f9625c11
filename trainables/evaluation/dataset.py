"""A policy's transitions as arrays, labelled with its values and its greedy actions."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from trainables.common.data import Array
from trainables.evaluation.playing import PlayedStep, Transition
from trainables.policy import Player

Columns = dict[str, Array]


def bytes_per_step(player: Player) -> int:
    """Roughly."""
    spaces = player.interface.spaces
    return 2 * np.zeros(spaces.observation_shape, spaces.dtype).nbytes + 24 * spaces.n_actions


def gather(
    player: Player, played: Iterable[PlayedStep], steps: int, labelled: bool = True
) -> Columns:
    decode, columns = player.interface.actions.decode, Columns()
    for index, move in enumerate(_episode_by_episode(played, steps)):
        row = {
            "observations": move.observation,
            "actions": decode(move.action),
            "rewards": move.reward,
            "next_observations": move.successor,
            "terminations": move.terminated,
            "truncations": move.truncated,
            "q_values": player.values(move.shown, move.action) if labelled else None,
            "greedy_actions": decode(move.greedy),
        }
        for name, value in ((name, value) for name, value in row.items() if value is not None):
            if index == 0:
                columns[name] = np.zeros((steps, *np.shape(value)), np.asarray(value).dtype)
            columns[name][index] = value
    return columns


def _episode_by_episode(played: Iterable[PlayedStep], steps: int) -> Iterator[Transition]:
    """The first `steps` moves, each agent's episode in one piece. Unfinished ones are truncated."""
    unfinished: dict[Any, list[Transition]] = defaultdict(list)
    moves = (pair for one in played for pair in one.transitions.items())
    for _, (agent, move) in zip(range(steps), moves, strict=False):
        unfinished[agent].append(move)
        if move.terminated or move.truncated:
            yield from unfinished.pop(agent)
    for *earlier, last in unfinished.values():
        yield from (*earlier, last._replace(truncated=True))
