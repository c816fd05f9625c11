"""One copy of a Gymnasium environment, in a process of its own."""

from operator import attrgetter, methodcaller
from typing import Any

import gymnasium as gym
import numpy as np

from trainables.envs.processes.subproc import RemoteObject
from trainables.envs.state import global_random


class RemoteEnv(gym.Env[Any, Any]):
    """Of `info`, only numbers, text and arrays come back."""

    def __init__(self, hosted: RemoteObject) -> None:
        self.hosted = hosted
        told = attrgetter("observation_space", "action_space", "metadata", "render_mode")
        self.observation_space, self.action_space, self.metadata, self.render_mode = hosted(told)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        return self.hosted(_reset, seed, options)

    def step(self, action: Any) -> Any:
        return self.hosted(_step, action)

    def render(self) -> Any:
        return self._call("render")

    def has_wrapper_attr(self, name: str) -> bool:
        return bool(self._call("has_wrapper_attr", name))

    def get_wrapper_attr(self, name: str) -> Any:
        return self._call("get_wrapper_attr", name)

    def set_wrapper_attr(self, name: str, value: Any, *, force: bool = True) -> bool:
        return bool(self.hosted(methodcaller("set_wrapper_attr", name, value, force=force)))

    def close(self) -> None:
        self.hosted.close()

    def _call(self, name: str, *arguments: Any) -> Any:
        return self.hosted(methodcaller(name, *arguments))


def _reset(env: gym.Env[Any, Any], seed: int | None, options: Any) -> tuple[Any, dict[str, Any]]:
    if seed is not None:
        global_random.set_states(global_random.GlobalRandom(seed, "process").states)
    seen, info = env.reset(seed=seed, options=options)
    return seen, _plain(info)


def _step(env: gym.Env[Any, Any], action: Any) -> tuple[Any, ...]:
    *outcome, info = env.step(action)
    return *outcome, _plain(info)


def _plain(info: dict[str, Any]) -> dict[str, Any]:
    kinds = (int, float, str, np.generic, np.ndarray)
    return {key: value for key, value in info.items() if isinstance(value, kinds)}
