"""Counts the steps and returns of the environments that a user's trainer makes."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import gymnasium as gym
import numpy as np

from trainables.common import seeding
from trainables.common.episodes import Episodes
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
        self.made.append(wrapped := _monitored(env, EnvHooks(self, env, training=True)))
        return add_learning_wrappers(wrapped, config) if isinstance(wrapped, gym.Env) else wrapped

    def make_eval_env(self) -> Any:
        env = make_env(self.config.eval_env or self.config.first_env)
        self.eval_envs.append(wrapped := _monitored(env, EnvHooks(self, env, training=False)))
        return wrapped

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

    def apply_schedules(self, env: PlayableEnv) -> None:
        if schedules := self.config.first_env.schedules:
            base_env = env.base_env if isinstance(env, MultiAgentEnv | SubEnv) else env
            apply_schedules(base_env, schedules, self.steps / self.config.steps)


class EnvHooks:
    """Reports one environment to the monitor. Only the steps of a training environment count."""

    def __init__(self, monitor: Monitor, env: PlayableEnv, training: bool) -> None:
        self._monitor, self._env, self._training = monitor, env, training
        self._number = len(monitor.made if training else monitor.eval_envs)
        self._return, self.seeded = 0.0, False

    def before_reset(self, seed: int | None) -> int | None:
        """Returns the seed to reset with. It differs after a resume, so no episode repeats."""
        heartbeat.beat()
        monitor = self._monitor
        if self._training:
            monitor.apply_schedules(self._env)
        else:
            monitor.statistics.freeze_in(self._env)
        if seed is None and not self.seeded:
            purpose = f"training from {monitor.steps}" if self._training else "own evaluation"
            seed = seeding.derive(monitor.config.seed, purpose, self._number)
        self._return, self.seeded = 0.0, True
        return seed

    def before_step(self) -> bool:
        """Returns whether the step counts."""
        heartbeat.beat()
        return self._training and self._monitor.admit_step()

    def after_step(self, reward: float, episode_over: bool) -> None:
        self._monitor.steps += 1
        self._monitor.apply_schedules(self._env)
        self._return += reward
        if episode_over:
            self._monitor.episodes.add_return(0, self._return, self._monitor.steps)

    def before_close(self) -> None:
        if self._training:
            self._monitor.statistics.remove(self._env)


def _monitored(env: PlayableEnv, hooks: EnvHooks) -> Any:
    return (_MonitoredAgents if isinstance(env, MultiAgentEnv) else _MonitoredEnv)(env, hooks)


class _MonitoredEnv(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: Any, hooks: EnvHooks) -> None:
        super().__init__(env)
        self.hooks = hooks

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        return self.env.reset(seed=self.hooks.before_reset(seed), options=options)

    def step(self, action: Any) -> Any:
        counts = self.hooks.before_step()
        _, reward, terminated, truncated, info = outcome = self.env.step(action)
        if counts:
            raw_reward = np.asarray(info.get(OWN_REWARD, reward)).item()
            self.hooks.after_step(raw_reward, terminated or truncated)
        return outcome

    def close(self) -> None:
        self.hooks.before_close()
        self.env.close()


class _MonitoredAgents:
    def __init__(self, env: Any, hooks: EnvHooks) -> None:
        self._env, self.hooks = env, hooks

    def __getattr__(self, name: str) -> Any:
        return getattr(self._env, name)

    def reset(self, seed: int | None = None, options: Any = None) -> Any:
        return self._env.reset(self.hooks.before_reset(seed), options)

    def step(self, actions: Any) -> Any:
        counts = self.hooks.before_step()
        outcome = self._env.step(actions)
        if counts:
            self.hooks.after_step(self._env.score(), not self._env.agents)
        return outcome
