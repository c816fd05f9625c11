"""Steps copies of a plain Gymnasium environment."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np

from trainables.common.cleanup import on_error
from trainables.common.data import Array, Games, Step
from trainables.common.info import read
from trainables.common.masks import mask_in
from trainables.envs.base import Cell, Envs
from trainables.envs.building.factory import EnvFactory
from trainables.envs.building.wrapping import make_preprocessed
from trainables.envs.schedules import ScheduleClock
from trainables.envs.spaces.interface import interface_of
from trainables.envs.spaces.validation import ObservationError
from trainables.envs.state.action_log import ActionLog
from trainables.envs.state.history import History
from trainables.envs.wrappers import normalizers
from trainables.envs.wrappers.layers import time_limit
from trainables.envs.wrappers.rewards import RewardTap


class GymEnvs(Envs):
    """Uses a plain loop, as `SyncVectorEnv` adds more to a step than a small environment costs."""

    def __init__(self, factory: EnvFactory, seeds: Array, clock: ScheduleClock) -> None:
        self._factory, self._seeds, self._clock, self._time = factory, seeds, clock, 0
        self._envs: dict[Cell, gym.Env[Any, Any]] = {}
        self._taps: dict[Cell, RewardTap] = {}
        with on_error(self.close):
            for cell in np.ndindex(seeds.shape):
                self._build(cell)
        self._histories: dict[Cell, History] = {}
        self._infos: dict[Cell, Any] = {}
        self._final_masks: dict[Cell, Any] = {}
        self._log, first = ActionLog(seeds.shape), self.first()
        self.spaces, observations, actions = interface_of(
            first.observation_space, first.action_space, factory.config
        )
        self._encode, self._decode = observations.encode, actions.decode
        self.action_space, self.horizon = first.action_space, time_limit(first)
        self._shape, self._dtype = (*seeds.shape, *observations.shape), self.spaces.dtype
        self._no_success = np.full(seeds.shape, np.nan)
        self._never = np.zeros(seeds.shape, bool)
        self._never.flags.writeable = False

    def first(self) -> gym.Env[Any, Any]:
        return self._envs[0, 0]

    def reset(self) -> Array:
        observation, before = np.empty(self._shape, self._dtype), _class_generators(self.first())
        for cell, env in self._envs.items():
            outcome = env.reset(seed=int(self._seeds[cell]))
            if not (isinstance(outcome, tuple) and len(outcome) == 2):
                raise TypeError("reset must return (observation, info), as in Gymnasium's API")
            encoded = self._encode(outcome[0])
            if encoded.size != observation[cell].size:  # NumPy would silently broadcast it
                raise ValueError(f"reset gave {outcome[0]!r}, not one of {env.observation_space}")
            observation[cell], self._infos[cell] = encoded, outcome[1]
        self.seeds_its_class = _class_generators(self.first()) != before
        return observation

    def step(self, actions: Array) -> Step:
        grid = self._seeds.shape
        successor, reward = np.empty(self._shape, self._dtype), np.empty(grid)
        finished, readings = [], np.empty(grid, object) if self.info_keys else None
        if self._histories:
            self._log.add(actions)
        for cell, env in self._envs.items():
            raw, earned, terminated, truncated, info = env.step(self._decode(actions[cell]))
            self._infos[cell] = info
            try:
                successor[cell] = self._encode(raw)
            except ObservationError:
                if not terminated:
                    raise
                successor[cell] = 0  # no target reads the observation of a terminal state
            reward[cell] = earned.item() if isinstance(earned, np.ndarray) else earned
            if readings is not None:
                readings[cell] = read(info, self.info_keys)
            if terminated or truncated:
                finished.append((cell, bool(terminated), info.get("is_success", np.nan)))
                mask = mask_in(info)  # a reset may write into it
                self._final_masks[cell] = None if mask is None else deepcopy(mask)
        self._time += 1
        if self._clock.schedules:
            for env in self._envs.values():
                self._clock.apply(env, self._time)
        unclipped = reward
        if self._taps:
            unclipped = reward.copy()
            for cell, tap in self._taps.items():
                unclipped[cell] = tap.take_reward()
        observation, terminal, over, success = successor, self._never, self._never, self._no_success
        if finished:
            observation, success = successor.copy(), success.copy()
            terminal, over = over.copy(), over.copy()
            for cell, terminated, succeeded in finished:
                terminal[cell], over[cell], success[cell] = terminated, True, succeeded
                observation[cell] = self._next_episode(cell)
        games = None if readings is None else Games(unclipped, over, success, readings)
        outcome = (observation, successor, unclipped, reward, terminal, over, success)
        return Step._make((*outcome, None, games, bool(finished)))

    def given_masks(self) -> Array:
        given = np.empty((*self._seeds.shape, 2), object)
        for cell, info in self._infos.items():
            given[*cell, 0], given[*cell, 1] = mask_in(info), self._final_masks.get(cell)
        return given

    def keep_history(self) -> None:
        self._histories = {cell: History(env) for cell, env in self._envs.items()}

    def state_dict(self) -> dict[str, Any]:
        copies = [history.state_dict() for history in self._histories.values()]
        return {"log": self._log.state_dict(), "copies": copies, "time": self._time}

    def load_state_dict(self, saved: dict[str, Any], last: Array) -> tuple[Array, Array]:
        self._log.load_state_dict(saved["log"])
        self._time = saved["time"]
        observation, restarted = last.copy(), np.zeros(self._seeds.shape, bool)
        for cell, state in zip(list(self._envs), saved["copies"], strict=True):
            if not self._restore(cell, state, last[cell]):
                self._histories[cell].skip_episode(state)
                self._clock.apply(self._envs[cell], self._time)
                observation[cell], restarted[cell] = self._next_episode(cell), True
        for tap in self._taps.values():
            tap.take_reward()
        return observation, restarted

    def moments(self) -> Sequence[list[normalizers.Moments]]:
        return [normalizers.moments_of(env) for env in self._envs.values()]

    def load_statistics(self, statistics: Sequence[normalizers.Statistics], frozen: bool) -> None:
        for env, entry in zip(self._envs.values(), statistics, strict=True):
            normalizers.load_statistics(env, entry, frozen)

    def close(self) -> None:
        for env in self._envs.values():
            env.close()

    def _build(self, cell: Cell) -> None:
        self._envs[cell], tap = make_preprocessed(self._factory)
        if tap is not None:
            self._taps[cell] = tap
        self._clock.apply(self._envs[cell], self._time)

    def _next_episode(self, cell: Cell) -> Array:
        if self._histories:
            self._histories[cell].record_start()
            self._log.begin(cell)
        observation, self._infos[cell] = self._envs[cell].reset()
        return self._encode(observation)

    def _restore(self, cell: Cell, saved: dict[str, Any], last: Array) -> bool:
        """Tries replaying the episode, then setting attributes. Returns whether either worked."""

        def is_last(raw: Any) -> bool:  # None means that nothing followed the first reset
            return raw is None or np.array_equal(self._encode(raw).astype(last.dtype), last)

        if (logged := self._log.last(int(self._log.ages[cell]))) is not None:
            self._clock.apply(self._envs[cell], self._time - len(logged))
            if self._histories[cell].replay(saved, self._logged_actions(cell, logged), is_last):
                return True
        if saved["digest"] is None:
            return False
        if self._rebuild(cell).set_attributes(saved):
            return True
        self._rebuild(cell)
        return False

    def _logged_actions(self, cell: Cell, logged: list[Array]) -> Iterator[Any]:
        """Yields the episode's actions, with the schedules set as they were at each."""
        for time, actions in enumerate(logged, self._time - len(logged)):
            self._clock.apply(self._envs[cell], time)
            yield self._decode(actions[cell])
        self._clock.apply(self._envs[cell], self._time)

    def _rebuild(self, cell: Cell) -> History:
        self._envs[cell].close()
        self._build(cell)
        self._envs[cell].reset(seed=int(self._seeds[cell]))
        self._histories[cell] = History(self._envs[cell])
        return self._histories[cell]


def _class_generators(env: gym.Env[Any, Any]) -> list[object]:
    spaces = (getattr(type(env.unwrapped), f"{x}_space", None) for x in ("observation", "action"))
    return [getattr(space, "_np_random", None) for space in spaces]
