"""Counts the steps and returns of the environments that a user's trainer makes."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import gymnasium as gym
import numpy as np

from trainables.common import seeding
from trainables.common.episode_metrics import EpisodeMetrics
from trainables.common.episodes import Episodes
from trainables.common.info import read_team
from trainables.config import TrainingConfig
from trainables.envs.backends.multi_agent import MultiAgentEnv
from trainables.envs.backends.vector import SubEnv
from trainables.envs.building.wrapping import add_learning_wrappers
from trainables.envs.schedules import apply_schedules
from trainables.envs.single import PlayableEnv, make_env
from trainables.envs.wrappers.rewards import OWN_REWARD
from trainables.policy import trainer
from trainables.training.own import heartbeat
from trainables.training.own.observation_statistics import ObservationStatistics


class _BudgetSpent(BaseException):
    """Ends a trainer's `advance`. It is not an `Exception`, which the trainer might catch."""


class Monitor:
    def __init__(self, config: TrainingConfig) -> None:
        self.config, self.steps, self.episodes = config, 0, Episodes((1, 1))
        self.episodes.own = EpisodeMetrics(config.metrics)
        self.made: list[Any] = []
        self.eval_envs: list[Any] = []
        self.statistics = ObservationStatistics()
        n_envs = config.first_env.n_envs
        self._budget = math.ceil(config.steps / n_envs) * n_envs  # as for the built-in learners
        self._advancing_thread: int | None = None

    def build_trainer(self, device: str) -> Any:
        return trainer.build(self.config, device, self.make_env, self.make_eval_env, self.progress)

    def make_env(self) -> Any:
        env = make_env(config := self.config.first_env, learning=True)
        self.statistics.add(env)
        wrapped = self._monitored(env, training=True)
        return add_learning_wrappers(wrapped, config) if isinstance(wrapped, gym.Env) else wrapped

    def make_eval_env(self) -> Any:
        return self._monitored(make_env(self.config.evaluated_env), training=False)

    def progress(self) -> float:
        return min(self.steps / self.config.steps, 1.0)

    @contextmanager
    def within_budget(self) -> Iterator[None]:
        """Ends its block at the first step beyond the budget."""
        self._advancing_thread = threading.get_native_id()
        with suppress(_BudgetSpent):
            yield
        self._advancing_thread = None

    def admit_step(self) -> bool:
        """Whether the next step counts. Threads that the trainer started are never interrupted."""
        if self.steps < self._budget:
            return True
        if self._advancing_thread == threading.get_native_id():
            self._advancing_thread = None  # once only, or a bare `except` could loop for ever
            raise _BudgetSpent
        return False

    def _monitored(self, env: PlayableEnv, training: bool) -> Any:
        kind = _MonitoredAgents if isinstance(env, MultiAgentEnv) else _MonitoredEnv
        (self.made if training else self.eval_envs).append(wrapped := kind(env, self, training))
        return wrapped


class _Monitored:
    """Reports one environment to the monitor. Only the steps of a training environment count."""

    def __init__(self, env: Any, monitor: Monitor, training: bool) -> None:
        self.env, self._monitor, self._training = env, monitor, training
        self._number = len(monitor.made if training else monitor.eval_envs)
        self._return, self.seeded = 0.0, False

    def reset(self, seed: int | None = None, options: Any = None) -> Any:
        """The default seed differs after a resume, so that no episode repeats."""
        heartbeat.beat()
        monitor = self._monitor
        if self._training:
            self._apply_schedules()
            monitor.episodes.own.take_episode((0, self._number))  # it never ended
        else:
            monitor.statistics.freeze_in(self.env)
        if seed is None and not self.seeded:
            purpose = f"training from {monitor.steps}" if self._training else "own evaluation"
            seed = seeding.derive(monitor.config.seed, purpose, self._number)
        self._return, self.seeded = 0.0, True
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        heartbeat.beat()
        env, monitor = self.env, self._monitor
        counts = self._training and monitor.admit_step()
        _, reward, terminated, truncated, info = outcome = env.step(action)
        if counts:
            monitor.steps += 1
            self._apply_schedules()
            if (own := monitor.episodes.own).keys:
                infos = info.values() if isinstance(env, MultiAgentEnv) else [info]
                own.add((0, self._number), read_team(infos, own.keys))
            if isinstance(env, MultiAgentEnv):
                reward, terminated, truncated, info = env.score(), not env.agents, False, {}
            self._return += np.asarray(info.get(OWN_REWARD, reward)).item()
            if terminated or truncated:
                monitor.episodes.add_return(0, self._return, monitor.steps)
                own.end_episode((0, self._number))
        return outcome

    def close(self) -> None:
        if self._training:
            self._monitor.statistics.remove(self.env)
        self.env.close()

    def _apply_schedules(self) -> None:
        env, monitor = self.env, self._monitor
        if schedules := monitor.config.first_env.schedules:
            base_env = env.base_env if isinstance(env, MultiAgentEnv | SubEnv) else env
            apply_schedules(base_env, schedules, monitor.steps / monitor.config.steps)


class _MonitoredEnv(_Monitored, gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: Any, monitor: Monitor, training: bool) -> None:
        gym.Wrapper.__init__(self, env)
        super().__init__(env, monitor, training)


class _MonitoredAgents(_Monitored):
    def __getattr__(self, name: str) -> Any:
        return getattr(self.env, name)
