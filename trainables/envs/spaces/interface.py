"""What stands between a Gymnasium environment's spaces and a learner's."""

from dataclasses import replace
from typing import Any, NamedTuple

import gymnasium as gym
from gymnasium.spaces import Dict, flatdim

from trainables.common.data import GoalPlaces, Spaces
from trainables.envs.config import EnvConfig
from trainables.envs.spaces.actions import ActionCodec, action_codec
from trainables.envs.spaces.images import Place, image_layout, largest_grid, leaves
from trainables.envs.spaces.observations import ObservationEncoder, observation_encoder

KEYS = ("achieved_goal", "desired_goal")


class Interface(NamedTuple):
    spaces: Spaces
    observations: ObservationEncoder
    actions: ActionCodec


def interface_of(
    seen: gym.Space[Any], taken: gym.Space[Any], config: EnvConfig, strict: bool = True
) -> Interface:
    """For the spaces that the environment has once it is preprocessed.

    A policy that is only played is not `strict`: it takes whatever it was trained on.
    """
    sight = observation_encoder(seen, bool(config.flatten), strict)
    actions = action_codec(taken, config.action_table)
    images = sum(1 for _, part in leaves(seen) if image_layout(part))
    stack = (config.frame_stack or 1) if images == 1 else 1  # several lie one behind the other
    goal = goal_places(seen, sight.starts)
    spaces = Spaces(
        sight.shape, actions.discrete, actions.size, stack, actions.branches, goal, sight.inset
    )
    if not spaces.image:
        spaces = replace(spaces, grid=largest_grid(seen, sight.starts or {(): 0}))
    return Interface(spaces, sight, actions)


def goal_places(space: gym.Space[Any], starts: dict[Place, int] | None) -> GoalPlaces | None:
    """`starts` are those of its `Sight`."""
    if not (isinstance(space, Dict) and starts and all(key in space.spaces for key in KEYS)):
        return None
    achieved, desired = ([at for place, at in starts.items() if place[0] == key] for key in KEYS)
    size, other = (int(flatdim(space[key])) for key in KEYS)
    fitting = achieved and desired and size == other
    return GoalPlaces(achieved[0], desired[0], size) if fitting else None
