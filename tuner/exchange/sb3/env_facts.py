"""Finds out what an RL Zoo entry must know about an environment, without running user code."""

import re
import warnings
from contextlib import closing
from typing import Any, NamedTuple

from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete

from trainables.common.extras import registrar
from trainables.common.settings import listed
from trainables.envs.building.lookup import find_env
from trainables.envs.config import TaskConfig
from trainables.envs.single import make_env, spaces_of
from trainables.envs.spaces.images import image_layout
from trainables.envs.spaces.nested import leaves
from trainables.envs.wrappers.layers import time_limit
from tuner.exchange.sb3.params import NATURE_CNN

LIBRARY_WRAPPER = re.compile(r"((gymnasium|minigrid)\.wrappers[.:])?\w+")
MULTI_AGENT_PACKAGES = ("pettingzoo.", "magent2.", "mpe2.")
MIN_IMAGE_SIDE = 36  # for the Nature CNN


class EnvFacts(NamedTuple):
    id: str
    images: bool
    fits_cnn: bool
    nested: bool
    """Whether the observation may be anything but a single Box."""
    odd_actions: bool = False
    """Whether the actions are discrete, but not one `Discrete` that starts at 0."""
    multi_agent: bool = False
    horizon: int | None = None
    mission: bool = False
    guessed: bool = False
    shifted_actions: bool = False


def env_facts(env: dict[str, Any], params: dict[str, Any], spaces: Any) -> EnvFacts:
    """`spaces` is the description that the trial's weights hold, or None."""
    if facts := _from_building(env):
        return facts
    name, agents = env["id"].rpartition(":")[2], env["id"].startswith(MULTI_AGENT_PACKAGES)
    if spaces:
        shape, structure = spaces["observation_shape"], spaces.get("structure")
        image = shape if len(shape) == 3 else spaces.get("inset")
        fits = bool(image) and min(image[1:]) >= MIN_IMAGE_SIDE and structure != "nested"
        nested = not fits or bool(structure or spaces.get("inset"))
        agents |= spaces.get("agents", 1) > 1
        shifted = bool(spaces.get("first_action"))
        odd = shifted or bool(spaces.get("branches"))
        return EnvFacts(name, bool(image), fits, nested, odd, agents, shifted_actions=shifted)
    # Flat inputs suit any policy, so they are the fallback.
    layers, size = params.get("conv_layers"), env.get("screen_size") or 0
    fits = layers == NATURE_CNN or (layers is not None and min(listed(size)) >= MIN_IMAGE_SIDE)
    return EnvFacts(name, layers is not None, fits, not fits, multi_agent=agents, guessed=True)


def _from_building(env: dict[str, Any]) -> EnvFacts | None:
    """None if the environment is user code, or cannot be built here."""
    known = all(LIBRARY_WRAPPER.fullmatch(one["id"]) for one in env.get("wrappers", ()))
    module, _, name = env["id"].rpartition(":")
    if module not in ("", registrar(name)) or not known:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            built: Any = make_env(TaskConfig.model_validate(env).env_config())
    except Exception:  # a missing extra or data file: Zoo may run on another machine
        return None
    with closing(built):
        observed, actions = spaces_of(built)
        nested = not isinstance(observed, Box)
        shifted = isinstance(actions, Discrete | MultiDiscrete) and bool(actions.start.any())
        mission = isinstance(observed, Dict) and {"image", "mission"} <= observed.keys()
        images = [layout for _, part in leaves(observed) if (layout := image_layout(part))]
        return EnvFacts(
            getattr(find_env(env["id"]), "id", env["id"]),
            images=bool(images) and not (nested and env.get("flatten")),
            fits_cnn=not mission and all(min(one.shape[1:]) >= MIN_IMAGE_SIDE for one in images),
            nested=nested,
            odd_actions=isinstance(actions, MultiDiscrete | MultiBinary) or shifted,
            horizon=time_limit(built),
            mission=mission,
            shifted_actions=shifted,
        )
