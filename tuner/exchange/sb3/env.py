"""A trial's `env` as keys of an RL Zoo entry."""

import re
import warnings
from contextlib import closing
from itertools import takewhile
from typing import Any, NamedTuple

from trainables.common.extras import registrar
from tuner.exchange.common.notes import Note
from tuner.exchange.sb3 import names
from tuner.exchange.sb3.params import NATURE_CNN

BUNDLED = "trainables.envs.bundled"
ATARI_WRAPPER = "stable_baselines3.common.atari_wrappers.AtariWrapper"
WARP_FRAME = "stable_baselines3.common.atari_wrappers.WarpFrame"
FLATTEN = "gymnasium.wrappers.FlattenObservation"
FLATTEN_MINIGRID = "minigrid.wrappers.FlatObsWrapper"
OF_A_LIBRARY = re.compile(r"((gymnasium|minigrid)\.wrappers[.:])?\w+")
CHANGES_RETURNS = re.compile("TimeLimit|Reward|Bonus|NoDeath")
OF_MANY_AGENTS = ("pettingzoo.", "magent2.", "mpe2.")
SMALLEST_IMAGE = 36  # for the Nature CNN
EXPRESSED = ("id", "kwargs", "wrappers", "n_envs", "frame_stack", "frame_skip")
OF_NO_EFFECT = ("processes", "score_range", "squash_score", "flatten", "copies", "sequential")


class Untrainable(ValueError):
    """The message completes "RL Zoo could not train it, because"."""


class Look(NamedTuple):
    """What only building an environment tells for sure."""

    id: str
    images: bool
    nested: bool
    """Or discrete: anything but one array of numbers."""
    small_image: bool = False
    horizon: int | None = None
    many_discrete: bool = False
    mission: bool = False


class ZooEnv:
    def __init__(self, env: dict[str, Any], params: dict[str, Any]) -> None:
        self._env, self._left = env, {k: v for k, v in env.items() if k not in OF_NO_EFFECT}
        module, _, name = env["id"].rpartition(":")
        look = _look(env) or _guess(env, params)
        _refuse_if_untrainable(env, look)
        self.id, self.horizon, self.lost = look.id, look.horizon, list[Note]()
        self.exclusive = env.get("copies") not in (None, "many")
        self.package = module or (BUNDLED if name.startswith("tuner/") else registrar(name))
        self.unregistered = bool(module) and not re.search(r"-v\d+$", name)
        if self.unregistered:
            self.id = f"{name}-v0"

        self._kwargs = dict(env.get("kwargs") or {})
        self._wrappers = [self._wrapper(at, one) for at, one in enumerate(env.get("wrappers", ()))]
        self._monitor()
        self._atari() if "noop_max" in env else self._preprocessing()
        self.convolves = look.images and not (look.small_image or look.mission)
        if look.images and not self.convolves:
            self._lose(
                "id", "has images that Stable-Baselines3's CNN may not fit, so it uses none."
            )
        if params.get("conv_layers") and not look.images:
            why = "Stable-Baselines3 convolves only images, so it flattens this grid."
            self.lost.append(Note("params.conv_layers", why))
        if self.convolves and look.nested:
            self._lose(
                "id", "has images in a Dict, which Stable-Baselines3 encodes in its own way."
            )
        if params.get("hindsight") or (self.convolves and look.nested):
            self.policy = "MultiInputPolicy"
        else:
            self.policy = "CnnPolicy" if self.convolves else "MlpPolicy"
            self._wrappers += [FLATTEN_MINIGRID if look.mission else FLATTEN] * look.nested
        for key, value in self._left.items():
            if value and key not in EXPRESSED:
                self._lose(key, "has no counterpart in RL Zoo.")

    @property
    def entry(self) -> dict[str, Any]:
        counts = {key: self._env.get(key) or 1 for key in ("n_envs", "frame_stack")}
        keys = {"env_kwargs": self._kwargs, "env_wrapper": list(filter(None, self._wrappers))}
        return {k: v for k, v in keys.items() if v} | {k: n for k, n in counts.items() if n > 1}

    def _lose(self, key: str, why: str) -> None:
        self.lost.append(Note(f"env.{key}", why))

    def _wrapper(self, position: int, wrapper: dict[str, Any]) -> Any:
        name, options = wrapper["id"].replace(":", "."), wrapper.get("kwargs")
        name = name if "." in name else f"gymnasium.wrappers.{name}"
        if options and isinstance(options.get("shape"), list):
            self._lose(f"wrappers.{position}", f"{name} needs a tuple, which Zoo cannot read.")
            return None
        if "${" in str(options):
            self._lose(f"wrappers.{position}", "names a variable, which Zoo takes for plain text.")
        return {name: options} if options else name

    def _monitor(self) -> None:
        """Zoo measures returns beneath all wrappers, unless another Monitor lies above them."""
        given = self._env.get("wrappers", ())
        ids = [one["id"] for one in takewhile(lambda one: not is_for_learning(one), given)]
        if any(not OF_A_LIBRARY.fullmatch(one) or CHANGES_RETURNS.search(one) for one in ids):
            self._wrappers.insert(len(ids), names.MONITOR)

    def _atari(self) -> None:
        options = {key: self._left.pop(key) for key in names.ATARI_OPTIONS}
        if isinstance(size := options["screen_size"], list):
            options["screen_size"] = max(size)
            if size[0] != size[1]:
                self._lose("screen_size", f"is {size}, and AtariWrapper's screen is square.")
        for key in ("grayscale", "fire_reset"):
            if not self._left.pop(key):
                self._lose(key, "is false, and AtariWrapper has it always on.")
        if "NoFrameskip" not in self.id:
            self._kwargs["frameskip"] = 1  # or the game and the wrapper would both skip
        self._wrappers.append({ATARI_WRAPPER: options})

    def _preprocessing(self) -> None:
        left = self._left
        if (skip := left.get("frame_skip") or 1) > 1:
            self._wrappers.append({names.FRAME_SKIP: {"skip": skip}})
        if left.pop("from_pixels", None):
            self._kwargs["render_mode"] = "rgb_array"
            self._wrappers.append("gymnasium.wrappers.AddRenderObservation")
        if not left.pop("grayscale", None):
            return
        if size := left.pop("screen_size", None):
            height, width = size if isinstance(size, list) else (size, size)
            self._wrappers.append({WARP_FRAME: {"width": width, "height": height}})
        else:
            self._wrappers.append({"gymnasium.wrappers.GrayscaleObservation": {"keep_dim": True}})


def is_for_learning(wrapper: dict[str, Any]) -> bool:
    """Whether it is one of those that no return includes."""
    return bool(re.fullmatch(r"(gymnasium\.wrappers[.:])?(Clip|Normalize)Reward", wrapper["id"]))


def _refuse_if_untrainable(env: dict[str, Any], look: Look) -> None:
    if env.get("team") or env.get("others") or env["id"].startswith(OF_MANY_AGENTS):
        raise Untrainable("it has several agents")
    if env.get("action_table"):
        raise Untrainable("its DQN has no action_table. Make the table a wrapper of your own")
    if look.many_discrete:
        raise Untrainable("its DQN takes only Discrete actions")


def _guess(env: dict[str, Any], params: dict[str, Any]) -> Look:
    """Flat inputs suit any policy, so images count as large only where the trial shows it."""
    layers, size = params.get("conv_layers"), env.get("screen_size") or 0
    large = (
        layers == NATURE_CNN or min(size if isinstance(size, list) else [size]) >= SMALLEST_IMAGE
    )
    images = layers is not None
    return Look(env["id"].rpartition(":")[2], images, not (images and large), not large)


def _look(env: dict[str, Any]) -> Look | None:
    """None for an environment that names code, which an export never runs, or is not installed."""
    known = all(OF_A_LIBRARY.fullmatch(one["id"]) for one in env.get("wrappers", ()))
    module, _, name = env["id"].rpartition(":")
    if module not in ("", registrar(name)) or not known:
        return None
    from gymnasium import spaces

    from trainables.envs.backends.gym_envs import time_limit
    from trainables.envs.building.lookup import find_env
    from trainables.envs.config import TaskConfig
    from trainables.envs.single import make_env, spaces_of
    from trainables.envs.spaces.images import image_layout, leaves

    try:
        with warnings.catch_warnings(action="ignore"):
            built: Any = make_env(TaskConfig.model_validate(env).env_config())
    except Exception:  # a missing extra or data file: Zoo may run on another machine
        return None
    with closing(built):
        seen, taken = spaces_of(built)
        nested = not isinstance(seen, spaces.Box)
        images = [layout for _, part in leaves(seen) if (layout := image_layout(part))]
        return Look(
            getattr(find_env(env["id"]), "id", env["id"]),
            images=bool(images) and not (nested and env.get("flatten")),
            nested=nested,
            small_image=any(min(image.shape[1:]) < SMALLEST_IMAGE for image in images),
            horizon=time_limit(built),
            many_discrete=isinstance(taken, spaces.MultiDiscrete | spaces.MultiBinary),
            mission=isinstance(seen, spaces.Dict) and {"image", "mission"} <= seen.keys(),
        )
