"""What stands between a Gymnasium environment's spaces and a learner's."""

from typing import Any, NamedTuple

import gymnasium as gym

from trainables.data import Spaces
from trainables.envs.actions import Actions, translated
from trainables.envs.config import EnvConfig
from trainables.envs.goals import goal_places
from trainables.envs.images import image_layout, leaves
from trainables.envs.observations import Sight, sight_of


class Interface(NamedTuple):
    spaces: Spaces
    sight: Sight
    actions: Actions


def interface_of(seen: gym.Space[Any], taken: gym.Space[Any], config: EnvConfig) -> Interface:
    """For the spaces that the environment has once it is preprocessed."""
    sight, actions = sight_of(seen, bool(config.flatten)), translated(taken, config.action_table)
    images = sum(1 for _, part in leaves(seen) if image_layout(part))
    stack = (config.frame_stack or 1) if images == 1 else 1  # several lie one behind the other
    goal = goal_places(seen, sight.starts)
    spaces = Spaces(
        sight.shape, actions.discrete, actions.size, stack, actions.branches, goal, sight.inset
    )
    return Interface(spaces, sight, actions)
