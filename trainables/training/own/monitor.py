"""Counts the steps and returns of the environments that a user's trainer makes."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import gymnasium as gym
import numpy as np

from trainables.common import seeding
from trainables.common.data import Games
from trainables.common.episodes import Episodes
from trainables.config import TrainingConfig
from trainables.envs.backends.multi_agent import MultiAgentEnv
from trainables.envs.backends.vector import SubEnv
from trainables.envs.building.wrapping import add_learning_wrappers
from trainables.envs.schedules import apply_schedules
from trainables.envs.single import PlayableEnv, make_env
from trainables.envs.wrappers.rewards import OWN_REWARD
from trainables.training.own import heartbeat
from trainables.training.own.observation_statistics import ObservationStatistics


class _BudgetSpent(BaseException):
    """Ends a trainer's `advance`. It is no `Exception`, which the trainer may catch."""


class Monitor:
    def __init__(self, config: TrainingConfig) -> None:
        self._config, self.steps, self.episodes = config, 0, Episodes((1, 1))
        self.made: list[Any] = []
        self.uncounted: list[Any] = []
        self.statistics = ObservationStatistics()
        n_envs = config.first_env.n_envs
        self._budget = math.ceil(config.steps / n_envs) * n_envs  # as for our own learners
        self._advancing_thread: int | None = None

    def make_env(self) -> Any:
        env = make_env(config := self._config.first_env, learning=True)
        self.statistics.add(env)
        counted = (_CountedTeam if isinstance(env, MultiAgentEnv) else _Counted)(
            env, Watch(self, env)
        )
        self.made.append(counted)
        return add_learning_wrappers(counted, config) if isinstance(counted, _Counted) else counted

    def make_eval_env(self) -> Any:
        env = make_env(self._config.eval_env or self._config.first_env)
        seed = seeding.derive(self._config.seed, "own evaluation", len(self.uncounted))
        watch = IdleWatch(self, env, seed)
        watched = (_CountedTeam if isinstance(env, MultiAgentEnv) else _Counted)(env, watch)
        self.uncounted.append(watched)
        return watched

    def progress(self) -> float:
        return min(self.steps / self._config.steps, 1.0)

    @contextmanager
    def within_budget(self) -> Iterator[None]:
        """Ends its block at the first step beyond the budget."""
        self._advancing_thread = threading.get_native_id()
        with suppress(_BudgetSpent):
            yield
        self._advancing_thread = None

    def admit_step(self) -> bool:
        """Whether the next step counts. A thread of the trainer's own is never interrupted."""
        if self.steps < self._budget:
            return True
        if self._advancing_thread == threading.get_native_id():
            self._advancing_thread = None  # once only, or a bare `except` could loop for ever
            raise _BudgetSpent
        return False

    def add(self, total: float) -> None:
        self.episodes.add(
            Games(np.full((1, 1), total), np.ones((1, 1), bool), np.ones(0)), self.steps
        )

    def follow(self, env: PlayableEnv) -> None:
        if schedules := self._config.first_env.schedules:
            progress = self.steps / self._config.steps
            if isinstance(env, MultiAgentEnv | SubEnv):
                apply_schedules(env.base_env, schedules, progress)
            else:
                apply_schedules(env, schedules, progress)

    def seed(self, copy: int) -> int:
        """After a resume it is another, so that no start repeats."""
        return seeding.derive(self._config.seed, f"training from {self.steps}", copy)


class Watch:
    """Of one environment."""

    def __init__(self, monitor: Monitor, env: PlayableEnv) -> None:
        self._monitor, self._env, self._number = monitor, env, len(monitor.made)
        self._total, self.seeded = 0.0, False

    def reset(self, seed: int | None) -> int | None:
        """Returns the seed to reset with."""
        heartbeat.beat()
        self._monitor.follow(self._env)
        own = self._monitor.seed(self._number) if seed is None and not self.seeded else seed
        self._total, self.seeded = 0.0, True
        return own

    def admit_step(self) -> bool:
        heartbeat.beat()
        return self._monitor.admit_step()

    def step(self, reward: float, ended: bool) -> None:
        self._monitor.steps += 1
        self._monitor.follow(self._env)
        self._total += reward
        if ended:
            self._monitor.add(self._total)

    def close(self) -> None:
        self._monitor.statistics.remove(self._env)


class IdleWatch:
    """Of an environment for the trainer's own evaluation, in which nothing counts."""

    def __init__(self, monitor: Monitor, env: PlayableEnv, first_seed: int) -> None:
        self._monitor, self._env = monitor, env
        self._seed: int | None = first_seed

    def reset(self, seed: int | None) -> int | None:
        heartbeat.beat()
        self._monitor.statistics.freeze_in(self._env)
        own, self._seed = self._seed, None
        return own if seed is None else seed

    def admit_step(self) -> bool:
        heartbeat.beat()
        return False

    def step(self, reward: float, ended: bool) -> None:
        """No step is admitted."""

    def close(self) -> None:
        """It gathered nothing."""


class _Counted(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: Any, watch: Watch | IdleWatch) -> None:
        super().__init__(env)
        self.watch = watch

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        return self.env.reset(seed=self.watch.reset(seed), options=options)

    def step(self, action: Any) -> Any:
        counts = self.watch.admit_step()
        _, reward, terminated, truncated, info = outcome = self.env.step(action)
        if counts:
            own = info.get(OWN_REWARD, reward)
            self.watch.step(np.asarray(own).item(), terminated or truncated)
        return outcome

    def close(self) -> None:
        self.watch.close()
        self.env.close()


class _CountedTeam:
    def __init__(self, team: Any, watch: Watch | IdleWatch) -> None:
        self._team, self.watch = team, watch

    def __getattr__(self, name: str) -> Any:
        return getattr(self._team, name)

    def reset(self, seed: int | None = None, options: Any = None) -> Any:
        return self._team.reset(self.watch.reset(seed), options)

    def step(self, actions: Any) -> Any:
        counts = self.watch.admit_step()
        outcome = self._team.step(actions)
        if counts:
            self.watch.step(self._team.score(), not self._team.agents)
        return outcome
