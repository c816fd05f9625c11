"""Converts a trial's `env` to keys of an RL Zoo entry."""

import re
from itertools import takewhile
from typing import Any

from trainables.common.extras import registrar
from tuner.exchange.common.notes import Note
from tuner.exchange.sb3 import names
from tuner.exchange.sb3.env_facts import LIBRARY_WRAPPER, EnvFacts

BUNDLED = "trainables.envs.bundled"
ATARI_WRAPPER = "stable_baselines3.common.atari_wrappers.AtariWrapper"
WARP_FRAME = "stable_baselines3.common.atari_wrappers.WarpFrame"
FLATTEN = "gymnasium.wrappers.FlattenObservation"
FLATTEN_MINIGRID = "minigrid.wrappers.FlatObsWrapper"
RESCALE = "gymnasium.wrappers.RescaleAction"
CHANGES_RETURNS = re.compile("TimeLimit|Reward|Bonus|NoDeath")
CONVERTED_KEYS = ("id", "kwargs", "wrappers", "n_envs", "frame_stack", "frame_skip")
IGNORED_ENV_KEYS = ("processes", "score_range", "squash_score", "flatten", "copies", "sequential")


class Untrainable(ValueError):
    """The message completes "RL Zoo could not train it, because"."""


class ZooEnv:
    def __init__(
        self, env: dict[str, Any], algorithm: str, params: dict[str, Any], facts: EnvFacts
    ) -> None:
        self._env = env
        self._left = {key: one for key, one in env.items() if key not in IGNORED_ENV_KEYS}
        module, _, name = env["id"].rpartition(":")
        _refuse_if_untrainable(env, algorithm, facts)
        self.id, self.horizon, self.dropped = facts.id, facts.horizon, list[Note]()
        self.exclusive = env.get("copies") not in (None, "many")
        self.package = module or (BUNDLED if name.startswith("tuner/") else registrar(name))
        self.unregistered = bool(module) and not re.search(r"-v\d+$", name)
        if self.unregistered:
            self.id = f"{name}-v0"

        self._kwargs = dict(env.get("kwargs") or {})
        self._wrappers = [self._wrapper(at, one) for at, one in enumerate(env.get("wrappers", ()))]
        self._add_monitor()
        if params.get("rescale_actions"):
            self._wrappers.append({RESCALE: {"min_action": -1.0, "max_action": 1.0}})
        self._add_atari_wrapper() if "noop_max" in env else self._add_preprocessing()
        self.convolves = facts.images and facts.fits_cnn
        if facts.images and not self.convolves:
            self._drop("id", "has images that may not fit Stable-Baselines3's CNN. It gets an MLP.")
        if self.convolves and facts.guessed:
            self._drop("id", "has unknown spaces. For a Dict, set policy: MultiInputPolicy.")
        if params.get("conv_layers") and not facts.images:
            why = "Stable-Baselines3 convolves only images, so it flattens this grid."
            self.dropped.append(Note("params.conv_layers", why))
        if self.convolves and facts.nested:
            self._drop("id", "has images in a Dict, which Stable-Baselines3 encodes differently.")
        if params.get("hindsight") or (self.convolves and facts.nested):
            self.policy = "MultiInputPolicy"
        else:
            self.policy = "CnnPolicy" if self.convolves else "MlpPolicy"
            self._wrappers += [FLATTEN_MINIGRID if facts.mission else FLATTEN] * facts.nested
        for key, value in self._left.items():
            if value and key not in CONVERTED_KEYS:
                self._drop(key, "has no counterpart in RL Zoo.")

    @property
    def entry(self) -> dict[str, Any]:
        counts = {key: self._env.get(key) or 1 for key in ("n_envs", "frame_stack")}
        keys = {"env_kwargs": self._kwargs, "env_wrapper": list(filter(None, self._wrappers))}
        return {k: v for k, v in keys.items() if v} | {k: n for k, n in counts.items() if n > 1}

    def _drop(self, key: str, why: str) -> None:
        self.dropped.append(Note(f"env.{key}", why))

    def _wrapper(self, position: int, wrapper: dict[str, Any]) -> Any:
        name, options = wrapper["id"].replace(":", "."), wrapper.get("kwargs")
        name = name if "." in name else f"gymnasium.wrappers.{name}"
        if options and isinstance(options.get("shape"), list):
            self._drop(f"wrappers.{position}", f"{name} needs a tuple, which Zoo cannot read.")
            return None
        if "${" in str(options):
            self._drop(f"wrappers.{position}", "names a variable, which Zoo reads as plain text.")
        return {name: options} if options else name

    def _add_monitor(self) -> None:
        """Zoo measures returns inside all wrappers, unless another Monitor wraps them."""
        given = self._env.get("wrappers", ())
        ids = [one["id"] for one in takewhile(lambda one: not is_learner_only(one), given)]
        if any(not LIBRARY_WRAPPER.fullmatch(one) or CHANGES_RETURNS.search(one) for one in ids):
            self._wrappers.insert(len(ids), names.MONITOR)

    def _add_atari_wrapper(self) -> None:
        options = {key: self._left.pop(key) for key in names.ATARI_OPTIONS}
        if isinstance(size := options["screen_size"], list):
            options["screen_size"] = max(size)
            if size[0] != size[1]:
                self._drop("screen_size", f"is {size}, and AtariWrapper's screen is square.")
        for key in ("grayscale", "fire_reset"):
            if not self._left.pop(key):
                self._drop(key, "is false, and AtariWrapper has it always on.")
        if "NoFrameskip" not in self.id:
            self._kwargs["frameskip"] = 1  # or the game and the wrapper would both skip
        self._wrappers.append({ATARI_WRAPPER: options})

    def _add_preprocessing(self) -> None:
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


def is_learner_only(wrapper: dict[str, Any]) -> bool:
    """Whether it changes rewards only for the learner, so that reported returns exclude it."""
    return bool(re.fullmatch(r"(gymnasium\.wrappers[.:])?(Clip|Normalize)Reward", wrapper["id"]))


def _refuse_if_untrainable(env: dict[str, Any], algorithm: str, facts: EnvFacts) -> None:
    if env.get("team") or env.get("others") or facts.multi_agent:
        raise Untrainable("it has several agents")
    if env.get("action_table"):
        raise Untrainable("it has no action_table. Make the table a wrapper of your own")
    if algorithm == "ppo" and facts.shifted_actions:
        raise Untrainable("its PPO takes only discrete actions that start at 0")
    if algorithm != "ppo" and facts.odd_actions:
        raise Untrainable("its DQN takes only Discrete actions that start at 0")
