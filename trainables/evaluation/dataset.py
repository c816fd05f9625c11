"""A policy's transitions as arrays, labelled with its values and its greedy actions."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from trainables.common.data import Array
from trainables.evaluation.playing import PlayedStep, Transition
from trainables.policy import Player

Columns = dict[str, Array]
NEXT_MASKS = "next_action_masks"


def bytes_per_step(player: Player) -> int:
    """An estimate of a dataset's size for each transition."""
    spaces = player.interface.spaces
    return 2 * np.zeros(spaces.observation_shape, spaces.dtype).nbytes + 24 * spaces.n_actions


def gather(
    player: Player, played: Iterable[PlayedStep], steps: int, labelled: bool = True
) -> Columns:
    decode, columns = player.interface.actions.decode, Columns()
    for index, transition in enumerate(_episode_by_episode(played, steps)):
        row = {
            "observations": transition.observation,
            "actions": decode(transition.action),
            "rewards": transition.reward,
            "next_observations": transition.successor,
            "terminations": transition.terminated,
            "truncations": transition.truncated,
            "q_values": player.values(transition.inputs, transition.action) if labelled else None,
            "greedy_actions": decode(transition.greedy),
            "action_masks": transition.mask,
            NEXT_MASKS: transition.successor_mask,
        }
        for name, value in ((name, value) for name, value in row.items() if value is not None):
            if index == 0:
                columns[name] = np.zeros((steps, *np.shape(value)), np.asarray(value).dtype)
            columns[name][index] = value
    return columns


def _episode_by_episode(played: Iterable[PlayedStep], steps: int) -> Iterator[Transition]:
    """The first `steps` transitions, grouped by episode. Unfinished episodes are truncated."""
    unfinished: dict[Any, list[Transition]] = defaultdict(list)
    pairs = (pair for one in played for pair in one.transitions.items())
    for _, (agent, transition) in zip(range(steps), pairs, strict=False):
        unfinished[agent].append(transition)
        if transition.terminated or transition.truncated:
            yield from unfinished.pop(agent)
    for *earlier, last in unfinished.values():
        yield from (*earlier, last._replace(truncated=True))
