"""Derives a learner's `Spaces`, and the conversions to them, from an environment's spaces."""

from dataclasses import replace
from typing import Any, NamedTuple

import gymnasium as gym
from gymnasium.spaces import Dict, flatdim

from trainables.common.data import GoalPlaces, Spaces
from trainables.envs.config import EnvConfig
from trainables.envs.spaces.actions import ActionCodec, action_codec, mask_layout
from trainables.envs.spaces.images import image_layout, largest_grid
from trainables.envs.spaces.nested import Place, leaves
from trainables.envs.spaces.observations import ObservationEncoder, observation_encoder
from trainables.envs.spaces.parts import parts_of

GOALS = ("achieved_goal", "desired_goal")


class Interface(NamedTuple):
    spaces: Spaces
    observations: ObservationEncoder
    actions: ActionCodec


def interface_of(
    observed: gym.Space[Any], action_space: gym.Space[Any], config: EnvConfig, strict: bool = True
) -> Interface:
    """Takes the spaces after preprocessing. `strict` validates each observation, for training."""
    encoder = observation_encoder(observed, bool(config.flatten), strict)
    actions = action_codec(action_space, config.action_table)
    images = sum(1 for _, part in leaves(observed) if image_layout(part))
    stack = (config.frame_stack or 1) if images == 1 else 1  # several stacks are not contiguous
    goal = goal_places(observed, encoder.starts)
    spaces = Spaces(
        encoder.shape, actions.discrete, actions.size, stack, actions.branches, goal, encoder.inset
    )
    if depth := max((len(place) for place, _ in leaves(observed)), default=0):
        is_flat_dict = depth == 1 and isinstance(observed, Dict)
        spaces = replace(spaces, structure="dict" if is_flat_dict else "nested")
    if isinstance(action_space, gym.spaces.Discrete):
        spaces = replace(spaces, first_action=int(action_space.start))
    if isinstance(action_space, gym.spaces.Box) and not actions.discrete:
        low, high = (end.ravel().tolist() for end in (action_space.low, action_space.high))
        spaces = replace(spaces, bounds=tuple(zip(low, high, strict=True)))
    masks = mask_layout(action_space, config.action_table, config.action_mask)
    spaces = replace(spaces, masks=masks, parts=tuple(parts_of(observed, encoder)))
    if not spaces.image:
        spaces = replace(spaces, grid=largest_grid(observed, encoder.starts or {(): 0}))
    return Interface(spaces, encoder, actions)


def goal_places(space: gym.Space[Any], starts: dict[Place, int] | None) -> GoalPlaces | None:
    """Locates the two goals in the encoded observation, given `ObservationEncoder.starts`."""
    if not (isinstance(space, Dict) and starts and all(key in space.spaces for key in GOALS)):
        return None
    achieved, desired = ([at for place, at in starts.items() if place[0] == key] for key in GOALS)
    size, other = (int(flatdim(space[key])) for key in GOALS)
    if not (achieved and desired and size == other):
        return None
    return GoalPlaces(achieved[0], desired[0], size)
