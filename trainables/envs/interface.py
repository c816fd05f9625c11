"""What stands between a Gymnasium environment's spaces and a learner's."""

from dataclasses import replace
from typing import Any, NamedTuple

import gymnasium as gym

from trainables.common.data import Spaces
from trainables.envs.actions import Actions, translated
from trainables.envs.config import EnvConfig
from trainables.envs.goals import goal_places
from trainables.envs.images import image_layout, largest_grid, leaves
from trainables.envs.observations import Sight, sight_of


class Interface(NamedTuple):
    spaces: Spaces
    sight: Sight
    actions: Actions


def interface_of(
    seen: gym.Space[Any], taken: gym.Space[Any], config: EnvConfig, strict: bool = True
) -> Interface:
    """For the spaces that the environment has once it is preprocessed.

    A policy that is only played is not `strict`: it takes whatever it was trained on.
    """
    sight = sight_of(seen, bool(config.flatten), strict)
    actions = translated(taken, config.action_table)
    images = sum(1 for _, part in leaves(seen) if image_layout(part))
    stack = (config.frame_stack or 1) if images == 1 else 1  # several lie one behind the other
    goal = goal_places(seen, sight.starts)
    spaces = Spaces(
        sight.shape, actions.discrete, actions.size, stack, actions.branches, goal, sight.inset
    )
    if not spaces.image:
        spaces = replace(spaces, grid=largest_grid(seen, sight.starts or {(): 0}))
    return Interface(spaces, sight, actions)
