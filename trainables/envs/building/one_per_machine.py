"""Shares a simulator of which a machine can hold one open copy, such as one with a licence.

Opening a copy first suspends the open one, which later comes back as if from a checkpoint.
"""

import gc
from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any, TypeVar

import gymnasium as gym
import tenacity
from gymnasium.utils.env_checker import data_equivalence

from trainables.common.data import Array, Step
from trainables.common.settings import SettingError
from trainables.envs.base import Envs
from trainables.envs.state.history import History
from trainables.envs.wrappers.normalizers import Moments, Statistics

MAX_WAIT_SECONDS = 30.0  # for another process to close its copy
T = TypeVar("T")

_suspend_callbacks: list[Callable[[], None]] = []


def build_exclusively(build: Callable[[], T]) -> T:
    """Suspends this process's open copy, then retries `build` while another process holds one."""
    while _suspend_callbacks:
        _suspend_callbacks.pop()()
    for attempt in tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(Exception)
        & tenacity.retry_if_not_exception_type((SettingError, TypeError)),
        stop=tenacity.stop_after_delay(MAX_WAIT_SECONDS),
        wait=tenacity.wait_fixed(0.5),
        reraise=True,
    ):
        if attempt.retry_state.attempt_number > 1:
            gc.collect()  # an unreferenced copy may still hold the licence
        with attempt:
            built = build()
    return built


class OnePerMachineEnvs(Envs):
    """Once it has been suspended, `open` is false, and only `load_state_dict` resumes it."""

    def __init__(self, build: Callable[[], Envs]) -> None:
        self._build, self.open = build, False
        self._saved: dict[str, Any] | None = None
        self._setup_calls: list[Callable[[Envs], object]] = []
        envs = self.opened()
        self.spaces, self.action_space = envs.spaces, envs.action_space
        self.horizon, self.copies_per_instance = envs.horizon, envs.copies_per_instance

    def opened(self) -> Envs:
        if not self.open:
            self._envs, self.open = self._build(), True
            _suspend_callbacks.append(self._suspend)
            for call in self._setup_calls:
                call(self._envs)
        return self._envs

    def reset(self) -> Array:
        return self.opened().reset()

    def step(self, actions: Array) -> Step:
        return self._envs.step(actions)

    def read_info(self, keys: Sequence[str]) -> None:
        self.opened().read_info(keys)
        self._setup_calls.append(lambda envs: envs.read_info(keys))

    def given_masks(self) -> Array | None:
        return self._envs.given_masks()

    def keep_history(self) -> None:
        self.opened().keep_history()
        self._setup_calls += [lambda envs: envs.reset(), lambda envs: envs.keep_history()]
        self._saved = {}

    def state_dict(self) -> dict[str, Any]:
        return self._envs.state_dict() if self.open else self._saved or {}

    def load_state_dict(self, saved: dict[str, Any], last: Array) -> tuple[Array, Array]:
        return self.opened().load_state_dict(saved, last)

    def moments(self) -> Sequence[list[Moments]]:
        return self._envs.moments() if self.open else self._moments

    def load_statistics(self, statistics: Sequence[Statistics], frozen: bool) -> None:
        self.opened().load_statistics(statistics, frozen)
        self._setup_calls.append(lambda envs: envs.load_statistics(statistics, frozen))

    def call_on_first(self, function: Callable[[Any], Any]) -> Any:
        return function(self.opened())

    def close(self) -> None:
        if self.open:
            self.open = False
            self._envs.close()
            del self._envs  # some simulators release their licence only in `__del__`

    def _suspend(self) -> None:
        if self.open:
            self._moments = self.moments()
            self._saved = None if self._saved is None else self.state_dict()
            self.close()


class OnePerMachineEnv(gym.Wrapper[Any, Any, Any, Any]):
    """Resumes by itself after a suspension. An episode that cannot be replayed is truncated."""

    _open: bool
    _history: History

    def __init__(self, env: Any, build: Callable[[], Any]) -> None:
        super().__init__(env)
        self._build = build
        self._saved: dict[str, Any] | None = None
        self._actions: list[Any] = []
        self._attach(env)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        if not self._open and self._saved:
            self._attach(self._build())
            if not self._history.set_attributes(self._saved):
                self._history.skip_episode(self._saved)
        self._history.record_start()
        self._start, self._actions = {"seed": seed, "options": options}, []
        self._observation, info = self.env.reset(**self._start)
        return self._observation, info

    def step(self, action: Any) -> Any:
        if not self._open and self._saved:
            self._attach(self._build())
            if not self._history.replay(self._saved, self._actions, self._is_last, self._start):
                self._history.skip_episode(self._saved)
                return self._observation, 0.0, False, True, {}
        self._actions.append(deepcopy(action))
        self._observation, *outcome = self.env.step(action)
        return self._observation, *outcome

    def close(self) -> None:
        if self._open:
            self._open = False
            self.env.close()

    def _attach(self, env: gym.Env[Any, Any]) -> None:
        self.env, self._open, self._history = env, True, History(env)
        _suspend_callbacks.append(self._suspend)

    def _is_last(self, observation: Any) -> bool:
        return data_equivalence(observation, self._observation, exact=True)

    def _suspend(self) -> None:
        if self._open:
            self._saved = self._history.state_dict()
            self.close()
