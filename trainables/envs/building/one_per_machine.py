"""Where a machine can hold one open copy, those who need it take turns.

Whoever opens a copy first has the last one closed, which comes back as from a checkpoint.
"""

import gc
import time
from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any, TypeVar

import gymnasium as gym
from gymnasium.utils.env_checker import data_equivalence

from trainables.common.data import Array, Step
from trainables.common.settings import SettingError
from trainables.envs.base import Envs
from trainables.envs.state.history import History
from trainables.envs.wrappers.normalizers import Moments, Statistics

MAX_WAIT_SECONDS = 30.0  # for another process to give its copy back
T = TypeVar("T")

_holders: list[Callable[[], None]] = []


def when_free(build: Callable[[], T]) -> T:
    while _holders:
        _holders.pop()()
    deadline = time.monotonic() + MAX_WAIT_SECONDS
    while True:
        try:
            return build()
        except Exception as error:
            if isinstance(error, SettingError | TypeError) or time.monotonic() > deadline:
                raise
        gc.collect()  # some let go only then
        time.sleep(0.5)


class OnePerMachineEnvs:
    """Once it is not `open`, only `load_state_dict` brings it back to where it stood."""

    def __init__(self, build: Callable[[], Envs]) -> None:
        self._build, self.open = build, False
        self._saved: dict[str, Any] | None = None
        self._kept: list[Callable[[Envs], object]] = []
        first = self.current()
        self.spaces, self.action_space = first.spaces, first.action_space
        self.horizon = first.horizon

    def current(self) -> Envs:
        if not self.open:
            self._envs, self.open = self._build(), True
            _holders.append(self._give_way)
            for again in self._kept:
                again(self._envs)
        return self._envs

    def reset(self) -> Array:
        return self.current().reset()

    def step(self, actions: Array) -> Step:
        return self._envs.step(actions)

    def keep_history(self) -> None:
        self.current().keep_history()
        self._kept += [lambda envs: envs.reset(), lambda envs: envs.keep_history()]
        self._saved = {}

    def state_dict(self) -> dict[str, Any]:
        return self._envs.state_dict() if self.open else self._saved or {}

    def load_state_dict(self, saved: dict[str, Any], last: Array) -> tuple[Array, Array]:
        return self.current().load_state_dict(saved, last)

    def moments(self) -> Sequence[list[Moments]]:
        return self._envs.moments() if self.open else self._moments

    def load_statistics(self, statistics: Sequence[Statistics], frozen: bool) -> None:
        self.current().load_statistics(statistics, frozen)
        self._kept.append(lambda envs: envs.load_statistics(statistics, frozen))

    def close(self) -> None:
        if self.open:
            self.open = False
            self._envs.close()
            del self._envs  # some let go only when they are collected

    def _give_way(self) -> None:
        if self.open:
            self._moments = self.moments()
            self._saved = None if self._saved is None else self.state_dict()
            self.close()


class OnePerMachineEnv(gym.Wrapper[Any, Any, Any, Any]):
    """An episode that cannot be played again is truncated at its next step."""

    _open: bool
    _history: History

    def __init__(self, env: Any, build: Callable[[], Any]) -> None:
        super().__init__(env)
        self._build = build
        self._saved: dict[str, Any] | None = None
        self._actions: list[Any] = []
        self._hold(env)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        if not self._open and self._saved:
            self._hold(self._build())
            if not self._history.set_attributes(self._saved):
                self._history.move_on(self._saved)
        self._history.note_start()
        self._start, self._actions = {"seed": seed, "options": options}, []
        self._seen, info = self.env.reset(**self._start)
        return self._seen, info

    def step(self, action: Any) -> Any:
        if not self._open and self._saved:
            self._hold(self._build())
            if not self._history.play_again(self._saved, self._actions, self._is_last, self._start):
                self._history.move_on(self._saved)
                return self._seen, 0.0, False, True, {}
        self._actions.append(deepcopy(action))
        self._seen, *outcome = self.env.step(action)
        return self._seen, *outcome

    def close(self) -> None:
        if self._open:
            self._open = False
            self.env.close()

    def _hold(self, env: gym.Env[Any, Any]) -> None:
        self.env, self._open, self._history = env, True, History(env)
        _holders.append(self._give_way)

    def _is_last(self, seen: Any) -> bool:
        return data_equivalence(seen, self._seen, exact=True)

    def _give_way(self) -> None:
        if self._open:
            self._saved = self._history.state_dict()
            self.close()
