"""Counts the steps and returns of the environments that a user's trainer makes."""

from typing import Any

import gymnasium as gym
import numpy as np

from trainables import seeding
from trainables.config import TrainingConfig
from trainables.data import Games
from trainables.envs.alone import Playable, make_env
from trainables.envs.schedules import follow
from trainables.envs.seats import follow_in_scene
from trainables.envs.team import Team
from trainables.envs.vector import FirstCopy
from trainables.envs.wrapping import for_learning
from trainables.episodes import Episodes


class Tally:
    def __init__(self, config: TrainingConfig) -> None:
        self._config, self.steps, self.episodes = config, 0, Episodes((1, 1))
        self.made: list[Any] = []

    def make_env(self) -> Any:
        env = make_env(config := self._config.first_env)
        counted = (_CountedTeam if isinstance(env, Team) else _Counted)(env, Watch(self, env))
        self.made.append(counted)
        return for_learning(counted, config) if isinstance(counted, _Counted) else counted

    def add(self, total: float) -> None:
        self.episodes.add(
            Games(np.full((1, 1), total), np.ones((1, 1), bool), np.ones(0)), self.steps
        )

    def follow(self, env: Playable) -> None:
        if schedules := self._config.first_env.schedules:
            progress = self.steps / self._config.steps
            if isinstance(env, Team | FirstCopy):
                follow_in_scene(env.scene, schedules, progress)
            else:
                follow(env, schedules, progress)

    def seed(self, copy: int) -> int:
        """After a resume it is another, so that no start repeats."""
        return seeding.derive(self._config.seed, f"training from {self.steps}", copy)


class Watch:
    """Of one environment."""

    def __init__(self, tally: Tally, env: Playable) -> None:
        self._tally, self._env, self._number = tally, env, len(tally.made)
        self._total, self.seeded = 0.0, False

    def reset(self, seed: int | None) -> int | None:
        """Returns the seed to reset with."""
        self._tally.follow(self._env)
        own = self._tally.seed(self._number) if seed is None and not self.seeded else seed
        self._total, self.seeded = 0.0, True
        return own

    def step(self, reward: float, ended: bool) -> None:
        self._tally.steps += 1
        self._tally.follow(self._env)
        self._total += reward
        if ended:
            self._tally.add(self._total)


class _Counted(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: Any, watch: Watch) -> None:
        super().__init__(env)
        self.watch = watch

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        return self.env.reset(seed=self.watch.reset(seed), options=options)

    def step(self, action: Any) -> Any:
        _, reward, terminated, truncated, _ = outcome = self.env.step(action)
        self.watch.step(np.asarray(reward).item(), terminated or truncated)
        return outcome


class _CountedTeam:
    def __init__(self, team: Any, watch: Watch) -> None:
        self._team, self.watch = team, watch

    def __getattr__(self, name: str) -> Any:
        return getattr(self._team, name)

    def reset(self, seed: int | None = None, options: Any = None) -> Any:
        return self._team.reset(self.watch.reset(seed), options)

    def step(self, actions: Any) -> Any:
        outcome = self._team.step(actions)
        self.watch.step(self._team.score(), not self._team.agents)
        return outcome
