"""An arm of two links that must bring its tip to within `tolerance` of a goal."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict

from trainables.common.data import Array

LINK, TURN, SIDE = 0.5, 0.2, 256  # metres; radians in a step; pixels
Observation = dict[str, Array]


class GoalReacher(gym.Env[Any, Array]):
    """Each step away from the goal costs 1. Actions are the two joints' speeds."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 20}

    def __init__(self, tolerance: float = 0.05, render_mode: str | None = None) -> None:
        if not tolerance > 0:
            raise ValueError("tolerance must be above 0")
        self.tolerance, self.render_mode = tolerance, render_mode
        sizes = {"observation": 4, "achieved_goal": 2, "desired_goal": 2}
        self.observation_space = Dict({key: Box(-1, 1, (size,)) for key, size in sizes.items()})
        self.action_space = Box(-1, 1, (2,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Observation, Any]:
        super().reset(seed=seed)
        self._angles, goal_angles = self.np_random.uniform(-np.pi, np.pi, (2, 2))
        self._goal = _joints(goal_angles)[-1]
        return self._observation(), {}

    def step(self, action: Array) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        self._angles = self._angles + TURN * np.clip(action, -1, 1)
        parts = self._observation()
        reward = float(self.compute_reward(parts["achieved_goal"], parts["desired_goal"], {}))
        return parts, reward, False, False, {"is_success": reward == 0}

    def compute_reward(self, achieved_goal: Array, desired_goal: Array, info: Any) -> Array:
        distance = np.linalg.norm(achieved_goal - desired_goal, axis=-1)
        return np.asarray(distance <= self.tolerance, np.float32) - 1

    def render(self) -> Any:
        from PIL import Image, ImageDraw

        picture, scale = Image.new("RGB", (SIDE, SIDE), "white"), 0.45 * SIDE
        goal, *arm = (SIDE / 2 + scale * xy for xy in (self._goal, *_joints(self._angles)))
        pen, radius = ImageDraw.Draw(picture), scale * self.tolerance
        pen.ellipse([*(goal - radius), *(goal + radius)], "seagreen")
        pen.line([tuple(joint) for joint in arm], "navy", 5, "curve")
        return np.asarray(picture)

    def _observation(self) -> Observation:
        parts = {
            "observation": np.concatenate([np.cos(self._angles), np.sin(self._angles)]),
            "achieved_goal": _joints(self._angles)[-1],
            "desired_goal": self._goal,
        }
        return {key: value.astype(np.float32) for key, value in parts.items()}


def _joints(angles: Array) -> Array:
    """The positions of the shoulder, the elbow and the tip."""
    headings = np.cumsum(angles)
    links = LINK * np.stack([np.cos(headings), np.sin(headings)], 1)
    return np.cumsum([np.zeros(2), *links], 0)
