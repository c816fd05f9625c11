"""Frame skipping, and resizing, blending and stacking of images, for any environment."""

from copy import deepcopy
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box
from gymnasium.wrappers import AddRenderObservation, FrameStackObservation, TransformObservation

from trainables.common.data import Array
from trainables.common.info import SKIPPED, kept
from trainables.common.masks import mask_in
from trainables.common.settings import SettingError
from trainables.envs.config import EnvConfig
from trainables.envs.spaces.allowed import forbids
from trainables.envs.spaces.images import image_layout
from trainables.envs.spaces.nested import Place, leaves, part_at, with_part

BLEND = (1, 2, 4, 8)  # the weights of blended frames, oldest first
LUMA = np.array([0.299, 0.587, 0.114], np.float32)
IMAGE_OPTIONS = ("screen_size", "grayscale", "frame_blend")
Env = gym.Env[Any, Any]
Outcome = tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]


def add_preprocessing(env: Env, config: EnvConfig) -> Env:
    if (config.frame_skip or 1) > 1:
        env = FrameSkip(env, config.frame_skip or 1, config.action_mask is not False)
    if config.from_pixels:
        env = AddRenderObservation(env)
    options, stack = [key for key in IMAGE_OPTIONS if getattr(config, key)], config.frame_stack or 1
    if any(image_layout(part) for _, part in leaves(env.observation_space)):
        return ImagePreprocessing(env, config) if options or stack > 1 else env
    if options:
        raise SettingError(
            (options[0],),
            f"needs images, and '{config.id}' shows none. Add from_pixels: true to learn from "
            "what it renders, or remove it.",
        )
    if stack == 1:
        return env
    copying: Env = TransformObservation(env, deepcopy, None)  # a simulator may reuse its buffer
    return FrameStackObservation(copying, stack, padding_type="zero")


def blend(frames: Array) -> Array:
    """Averages each frame from the fourth on with the three before it, along the first axis."""
    count = len(frames) - len(BLEND) + 1
    total = sum(frames[i : i + count] * np.uint16(weight) for i, weight in enumerate(BLEND))
    return np.asarray((total + sum(BLEND) // 2) // sum(BLEND), np.uint8)


class FrameSkip(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: Env, times: int, masked: bool = False) -> None:
        """If `masked`, an action is repeated only while the action mask allows it."""
        super().__init__(env)
        self._masked = masked
        self._times = times

    def step(self, action: Any) -> Outcome:
        total, skipped = 0.0, []
        for frame in range(1, self._times + 1):
            observation, reward, terminated, truncated, info = self.env.step(action)
            total += np.asarray(reward).item()
            if terminated or truncated or frame == self._times:
                break
            if self._masked and forbids(self.action_space, mask_in(info), action):
                break
            skipped.append(kept(info))
        return observation, total, terminated, truncated, info | {SKIPPED: skipped}


class ImagePreprocessing(gym.ObservationWrapper[Any, Any, Any]):
    """Turns each image into `[frame, height, width, channel]`, zero-padded after a reset."""

    def __init__(self, env: Env, config: EnvConfig) -> None:
        super().__init__(env)
        stack, self._blend = config.frame_stack or 1, config.frame_blend
        self._grey, self._size = config.grayscale, config.screen
        self._recent: dict[Place, Array] = {}
        self._arrange = {}
        space = env.observation_space
        for place, part in leaves(space):
            if layout := image_layout(part):
                self._arrange[place] = layout.channels_first
                frame = self._frame(np.zeros(layout.shape, np.uint8))
                count = stack + (len(BLEND) - 1) * bool(self._blend)
                self._recent[place] = np.zeros((count, *frame.shape), np.uint8)
                stacked = Box(0, 255, (stack, *frame.shape), np.uint8)
                if not image_layout(stacked):
                    raise SettingError(("screen_size",), "is too small for an image. Raise it.")
                space = with_part(space, place, stacked)
        self.observation_space = space

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        self._recent = {place: np.zeros_like(frames) for place, frames in self._recent.items()}
        return super().reset(**options)

    def observation(self, observation: Any) -> Any:
        for place, arrange in self._arrange.items():
            frame = self._frame(arrange(part_at(observation, place)))
            frames = self._recent[place] = np.concatenate([self._recent[place][1:], frame[None]])
            stack = blend(frames) if self._blend else frames.copy()
            observation = with_part(observation, place, stack)
        return observation

    def _frame(self, planes: Array) -> Array:
        if self._size:
            from PIL import Image  # imported late, as only resizing needs it

            size, area = self._size[::-1], Image.Resampling.BOX
            planes = np.array([Image.fromarray(plane).resize(size, area) for plane in planes])
        if self._grey and len(planes) > 1:
            if len(planes) not in (3, 4):
                message = f"needs colour images, and these have {len(planes)} channels. Remove it."
                raise SettingError(("grayscale",), message)
            planes = np.rint((planes[:3] * LUMA[:, None, None]).sum(0))[None].astype(np.uint8)
        return planes.transpose(1, 2, 0)


class AgentPreprocessor:
    """Preprocesses one agent's or sub-environment's observations, through a stub environment."""

    def __init__(self, space: gym.Space[Any], config: EnvConfig) -> None:
        self.source = _Source(space)
        self._env = add_preprocessing(self.source, config.model_copy(update={"frame_skip": None}))
        self.space, self.in_episode = self._env.observation_space, False

    def __call__(self, observation: Any) -> Any:
        """Unless `in_episode` is set, this observation starts an episode and a new frame stack."""
        self.source.observation = observation
        processed = self._env.step(None)[0] if self.in_episode else self._env.reset()[0]
        self.in_episode = True
        return processed


class _Source(gym.Env[Any, Any]):
    observation: Any = None

    def __init__(self, space: gym.Space[Any]) -> None:
        self.observation_space = self.action_space = space

    def reset(self, **_: Any) -> tuple[Any, dict[str, Any]]:
        return self.observation, {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        return self.observation, 0.0, False, False, {}
