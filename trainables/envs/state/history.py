"""What it takes to bring a new Gymnasium environment to where another one stands.

Gymnasium has no way to save one. So the episode in progress is played again from its start, which
rebuilds what a simulator keeps out of sight, and then the attributes that are plain data are set,
which brings back what outlives an episode. Attributes that never changed are neither kept nor set.
"""

import contextlib
from collections.abc import Callable, Iterable
from typing import Any

import gymnasium as gym

from trainables.envs.state import attributes, global_random
from trainables.envs.state.attributes import GENERATORS, SCALARS, Capture, digest
from trainables.envs.wrappers.rewards import InsertedTap

Layers = list[dict[str, Any]]
"""Captured attributes, for each wrapper from the outside in, and last for the environment."""


class History:
    """Of an environment that has just had its first reset."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        self._env, self._chain = env, [env]
        while isinstance(env, gym.Wrapper):
            self._chain.append(env := env.env)
        self._layers = [one for one in self._chain if not isinstance(one, InsertedTap)]
        self._first = [
            {name: digest(value) for name, value in layer.items()} for layer in self._capture()[0]
        ]
        self._start: dict[str, Any] | None = None
        # Gymnasium's own environments draw from no global generator.
        self._careless = not all(
            type(one).__module__.startswith("gymnasium.") for one in self._layers
        )

    def note_start(self) -> None:
        """Just before a reset. An environment's arrays are left out, as they may be large."""
        capture, (*wrappers, base) = Capture(self._chain), self._layers
        layers = [{name: capture(value) for name, value in vars(one).items()} for one in wrappers]
        light = (i for i in vars(base).items() if type(i[1]) in SCALARS or type(i[1]) in GENERATORS)
        layers.append({name: capture(value) for name, value in light})
        self._start = {"layers": layers, "global": self._careless and global_random.states()}

    def state_dict(self) -> dict[str, Any]:
        layers, opaque = self._capture()
        start = self._start and self._start | {"layers": self._changed(self._start["layers"])}
        whole = None if opaque else digest(layers)
        return {"start": start, "layers": self._changed(layers), "digest": whole}

    def play_again(
        self,
        saved: dict[str, Any],
        actions: Iterable[Any],
        is_last: Callable[[Any], bool],
        reset: dict[str, Any] | None = None,
    ) -> bool:
        """Whether `actions` led to the observation that the saved environment gave last."""
        try:
            seen = None
            if start := saved["start"]:
                self._fill(start["layers"])
                if start["global"]:
                    global_random.set_states(start["global"])
                seen, _ = self._env.reset(**reset or {})
            for action in actions:
                seen, _, terminated, truncated, _ = self._env.step(action)
                if terminated or truncated:
                    return False
            if not is_last(seen):
                return False
            self._fill(saved["layers"])
        except Exception:  # as when an action is illegal where the episode went this time
            return False
        self._start = start
        return True

    def set_attributes(self, saved: dict[str, Any]) -> bool:
        """Whether that alone made the environment what it was."""
        with contextlib.suppress(Exception):
            self._fill(saved["layers"])
            self._start = saved["start"]
            return bool(digest(self._capture()[0]) == saved["digest"])
        return False

    def move_on(self, saved: dict[str, Any]) -> None:
        """For an episode that is lost: the wrappers keep their statistics, and no start repeats."""
        *wrappers, base = saved["layers"]
        self._fill([*wrappers, {k: v for k, v in base.items() if attributes.is_generator(v)}])

    def _capture(self) -> tuple[Layers, bool]:
        capture = Capture(self._chain)
        layers = [
            {name: capture(value) for name, value in vars(one).items()} for one in self._layers
        ]
        return layers, capture.opaque

    def _changed(self, layers: Layers) -> Layers:
        return [
            {name: value for name, value in layer.items() if first.get(name) != digest(value)}
            for layer, first in zip(layers, self._first, strict=True)
        ]

    def _fill(self, layers: Layers) -> None:
        for layer, fields in zip(self._layers, layers, strict=True):
            attributes.fill(layer, fields)
