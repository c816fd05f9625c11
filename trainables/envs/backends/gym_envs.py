"""Any Gymnasium environment."""

from collections.abc import Iterator, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from trainables.common.data import Array, Step
from trainables.envs.building.factory import EnvFactory
from trainables.envs.building.wrapping import build
from trainables.envs.schedules import apply_schedules
from trainables.envs.spaces.interface import interface_of
from trainables.envs.spaces.validation import ObservationError
from trainables.envs.state.action_log import ActionLog
from trainables.envs.state.history import History
from trainables.envs.wrappers import normalizers
from trainables.envs.wrappers.normalizers import Moments, Statistics
from trainables.envs.wrappers.rewards import RewardTap

Cell = tuple[int, ...]


class GymEnvs:
    """Steps its copies one after another.

    Gymnasium's own vector environments cost more for a step than a small environment does.
    """

    def __init__(self, make: EnvFactory, seeds: Array, progress_per_step: float | None) -> None:
        self._make, self._seeds, config = make, seeds, make.config
        self._schedules, self._pace, self._time = (
            config.schedules if progress_per_step else None,
            progress_per_step or 0.0,
            0,
        )
        self._envs: dict[Cell, gym.Env[Any, Any]] = {}
        self._taps: dict[Cell, RewardTap] = {}
        try:
            for cell in np.ndindex(seeds.shape):
                self._build(cell)
        except BaseException:
            self.close()
            raise
        self._histories: dict[Cell, History] = {}
        self._log = ActionLog(seeds.shape)
        first = self.first()
        self.spaces, sight, actions = interface_of(
            first.observation_space, first.action_space, config
        )
        self._encode, self._decode = sight.encode, actions.decode
        self.action_space, self.horizon = first.action_space, time_limit(first)
        self._shape, self._dtype = (*seeds.shape, *sight.shape), self.spaces.dtype
        self._unreported = np.full(seeds.shape, np.nan)

    def first(self) -> gym.Env[Any, Any]:
        return self._envs[0, 0]

    def reset(self) -> Array:
        observation = np.empty(self._shape, self._dtype)
        for cell, env in self._envs.items():
            outcome = env.reset(seed=int(self._seeds[cell]))
            if not (isinstance(outcome, tuple) and len(outcome) == 2):
                raise TypeError("reset must return (observation, info), as in Gymnasium's API")
            first = self._encode(outcome[0])
            if first.size != observation[cell].size:  # NumPy would stretch it in silence
                raise ValueError(f"reset gave {outcome[0]!r}, not one of {env.observation_space}")
            observation[cell] = first
        return observation

    def step(self, actions: Array) -> Step:
        grid = self._seeds.shape
        successor = np.empty(self._shape, self._dtype)
        reward, terminal, ended = np.empty(grid), np.zeros(grid, bool), np.zeros(grid, bool)
        finished = []
        if self._histories:
            self._log.add(actions)
        for cell, env in self._envs.items():
            seen, earned, terminated, truncated, info = env.step(self._decode(actions[cell]))
            try:
                successor[cell] = self._encode(seen)
            except ObservationError:
                if not terminated:
                    raise
                successor[cell] = 0  # nothing is learned from what follows a true end
            reward[cell] = earned.item() if isinstance(earned, np.ndarray) else earned
            if terminated or truncated:
                terminal[cell], ended[cell] = bool(terminated), True
                finished.append((cell, info.get("is_success", np.nan)))
        if self._schedules:
            self._time += 1
            for cell in self._envs:
                self._follow(cell, self._time)
        own_reward = reward.copy() if self._taps else reward
        for cell, tap in self._taps.items():
            own_reward[cell] = tap.take_reward()
        observation, success = successor, self._unreported
        if finished:
            observation, success = successor.copy(), success.copy()
            for cell, succeeded in finished:
                success[cell] = succeeded
                observation[cell] = self._next_episode(cell)
        return Step(observation, successor, own_reward, reward, terminal, ended, success)

    def keep_history(self) -> None:
        self._histories = {cell: History(env) for cell, env in self._envs.items()}

    def state_dict(self) -> dict[str, Any]:
        copies = [history.state_dict() for history in self._histories.values()]
        return {"log": self._log.state_dict(), "copies": copies, "time": self._time}

    def load_state_dict(self, saved: dict[str, Any], last: Array) -> tuple[Array, Array]:
        self._log.load_state_dict(saved["log"])
        self._time = saved["time"] if self._schedules else 0
        observation, restarted = last.copy(), np.zeros(self._seeds.shape, bool)
        for cell, own in zip(list(self._envs), saved["copies"], strict=True):
            if not self._bring_back(cell, own, last[cell]):
                self._histories[cell].move_on(own)
                self._follow(cell, self._time)
                observation[cell], restarted[cell] = self._next_episode(cell), True
        for tap in self._taps.values():
            tap.take_reward()
        return observation, restarted

    def moments(self) -> Sequence[list[Moments]]:
        return [normalizers.moments_of(env) for env in self._envs.values()]

    def load_statistics(self, statistics: Sequence[Statistics], frozen: bool) -> None:
        for env, own in zip(self._envs.values(), statistics, strict=True):
            normalizers.load_statistics(env, own, frozen)

    def close(self) -> None:
        for env in self._envs.values():
            env.close()

    def _build(self, cell: Cell) -> None:
        self._envs[cell], tap = build(self._make)
        if tap is not None:
            self._taps[cell] = tap
        self._follow(cell, self._time)

    def _follow(self, cell: Cell, time: int) -> None:
        if self._schedules:
            apply_schedules(self._envs[cell], self._schedules, time * self._pace)

    def _taken_again(self, cell: Cell, logged: list[Array]) -> Iterator[Any]:
        """The episode's actions, each with the schedules as they stood."""
        for time, actions in enumerate(logged, self._time - len(logged)):
            self._follow(cell, time)
            yield self._decode(actions[cell])
        self._follow(cell, self._time)

    def _next_episode(self, cell: Cell) -> Array:
        if self._histories:
            self._histories[cell].note_start()
            self._log.begin(cell)
        return self._encode(self._envs[cell].reset()[0])

    def _bring_back(self, cell: Cell, saved: dict[str, Any], last: Array) -> bool:
        def is_last(seen: Any) -> bool:
            """With None, nothing has happened since the first reset."""
            return seen is None or np.array_equal(self._encode(seen).astype(last.dtype), last)

        if (logged := self._log.last(int(self._log.ages[cell]))) is not None:
            self._follow(cell, self._time - len(logged))
            if self._histories[cell].play_again(saved, self._taken_again(cell, logged), is_last):
                return True
        if saved["digest"] is None:
            return False
        if self._set_afresh(cell).set_attributes(saved):
            return True
        self._set_afresh(cell)
        return False

    def _set_afresh(self, cell: Cell) -> History:
        self._envs[cell].close()
        self._build(cell)
        self._envs[cell].reset(seed=int(self._seeds[cell]))
        self._histories[cell] = History(self._envs[cell])
        return self._histories[cell]


def time_limit(env: gym.Env[Any, Any]) -> int | None:
    try:
        return int(env.get_wrapper_attr("_max_episode_steps"))
    except (AttributeError, TypeError):
        return None
