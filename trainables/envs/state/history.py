"""Saves and restores one Gymnasium environment, for which Gymnasium has no API.

Restoring replays the current episode from its start, which rebuilds a simulator's hidden state.
It then sets the plain attributes that have changed, which restores what outlives an episode.
"""

import contextlib
from collections.abc import Callable, Iterable
from typing import Any

import gymnasium as gym

from trainables.envs.state import attributes, global_random
from trainables.envs.state.attributes import GENERATORS, SCALARS, Capture, digest
from trainables.envs.wrappers.rewards import InsertedTap

SMALL_TYPES = frozenset((*SCALARS, *GENERATORS))
FIXED = ("env", "_saved_kwargs")  # a wrapper's, which are slow to capture at every episode
Layers = list[dict[str, Any]]
"""Captured attributes, for each wrapper from the outside in, and last for the environment."""


class History:
    """Tracks an environment's state. Create it right after the first reset."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        self._env, self._chain = env, [env]
        while isinstance(env, gym.Wrapper):
            self._chain.append(env := env.env)
        self._layers = [layer for layer in self._chain if not isinstance(layer, InsertedTap)]
        self._initial_digests = [
            {name: digest(value) for name, value in layer.items()} for layer in self._capture()[0]
        ]
        self._start: dict[str, Any] | None = None
        # Gymnasium's own environments draw from no global generator.
        self._may_use_globals = not all(
            type(layer).__module__.startswith("gymnasium.") for layer in self._layers
        )

    def record_start(self) -> None:
        """Records the state just before a reset, less the base environment's large values."""
        capture, (*wrappers, base) = Capture(self._chain), self._layers
        small = {name: value for name, value in vars(base).items() if type(value) in SMALL_TYPES}
        own = ({k: v for k, v in vars(one).items() if k not in FIXED} for one in wrappers)
        layers = [capture.fields(fields) for fields in (*own, small)]
        self._start = {"layers": layers, "global": self._may_use_globals and global_random.states()}

    def state_dict(self) -> dict[str, Any]:
        layers, opaque = self._capture()
        start = self._start and self._start | {"layers": self._changed(self._start["layers"])}
        checksum = None if opaque else digest(layers)
        return {"start": start, "layers": self._changed(layers), "digest": checksum}

    def replay(
        self,
        saved: dict[str, Any],
        actions: Iterable[Any],
        is_last: Callable[[Any], bool],
        reset: dict[str, Any] | None = None,
    ) -> bool:
        """Replays `actions`, and returns whether they led to the last saved observation."""
        try:
            observation = None
            if start := saved["start"]:
                self._fill(start["layers"])
                if start["global"]:
                    global_random.set_states(start["global"])
                observation, _ = self._env.reset(**reset or {})
            for action in actions:
                observation, _, terminated, truncated, _ = self._env.step(action)
                if terminated or truncated:
                    return False
            if not is_last(observation):
                return False
            self._fill(saved["layers"])
        except Exception:  # such as an action that is illegal because the episode went another way
            return False
        self._start = start
        return True

    def set_attributes(self, saved: dict[str, Any]) -> bool:
        """Sets the saved attributes, and returns whether that restored the whole state."""
        with contextlib.suppress(Exception):
            self._fill(saved["layers"])
            self._start = saved["start"]
            return bool(digest(self._capture()[0]) == saved["digest"])
        return False

    def skip_episode(self, saved: dict[str, Any]) -> None:
        """Restores only wrappers and generators, so that no earlier episode repeats."""
        *wrappers, base = saved["layers"]
        self._fill([*wrappers, {k: v for k, v in base.items() if attributes.is_generator(v)}])

    def _capture(self) -> tuple[Layers, bool]:
        capture = Capture(self._chain)
        return [capture.fields(vars(layer)) for layer in self._layers], capture.opaque

    def _changed(self, layers: Layers) -> Layers:
        return [
            {name: value for name, value in layer.items() if initial.get(name) != digest(value)}
            for layer, initial in zip(layers, self._initial_digests, strict=True)
        ]

    def _fill(self, layers: Layers) -> None:
        for layer, fields in zip(self._layers, layers, strict=True):
            attributes.fill(layer, fields)
