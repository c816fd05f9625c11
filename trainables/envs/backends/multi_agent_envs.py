"""Copies of a PettingZoo environment, with a lane for each agent who learns."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from trainables.common import seeding
from trainables.common.data import Array, Games, Step, with_agent_slots
from trainables.envs.backends.multi_agent import ByAgent, MultiAgentEnv, succeeded
from trainables.envs.building.factory import EnvFactory
from trainables.envs.building.wrapping import make_wrapped
from trainables.envs.schedules import apply_schedules
from trainables.envs.spaces.interface import interface_of
from trainables.envs.state.action_log import ActionLog
from trainables.envs.wrappers.normalizers import Moments, Statistics

Cell = tuple[int, ...]


class MultiAgentEnvs:
    """Every episode has its own seed, so the seed and its actions bring it back."""

    def __init__(self, make: EnvFactory, seeds: Array, progress_per_step: float | None) -> None:
        config, self._seeds = make.config, seeds
        self._teams = {
            c: MultiAgentEnv(make_wrapped(make), config) for c in np.ndindex(seeds.shape)
        }
        first = self._teams[0, 0]
        self.action_space, self.horizon = first.single_action_space, first.horizon
        spaces, sight, actions = interface_of(
            first.single_observation_space, self.action_space, config
        )
        self._lanes = {agent: lane for lane, agent in enumerate(first.possible_agents)}
        self.spaces = with_agent_slots(spaces, len(self._lanes))
        self._encode, self._decode = sight.encode, actions.decode
        self._grid = (*seeds.shape, len(self._lanes))
        self._schedules, self._pace, self._time = (
            progress_per_step and config.schedules,
            progress_per_step or 0.0,
            0,
        )
        self._episodes = np.zeros(seeds.shape, np.int64)
        self._log: ActionLog | None = None

    def reset(self) -> Array:
        observation = self._blank()
        for cell in self._teams:
            self._begin(cell, self._time, observation[cell])
        return _side_by_side(observation)

    def step(self, actions: Array) -> Step:
        actions = actions.reshape(*self._grid, *actions.shape[2:])
        successor, reward = self._blank(), np.zeros(self._grid)
        live, terminal, ended = np.zeros(self._grid, bool), *np.ones((2, *self._grid), bool)
        shape = self._seeds.shape
        games = Games(np.zeros(shape), np.zeros(shape, bool), np.full(shape, np.nan))
        if self._log:
            self._log.add(actions)
        self._time += 1
        for cell, team in self._teams.items():
            seen, rewards, ends, cuts, infos = self._act(cell, actions[cell], self._time)
            self._fill(successor[cell], seen)
            for agent, earned in rewards.items():
                at = (*cell, self._lanes[agent])
                live[at], reward[at], terminal[at] = True, earned, ends[agent]
                ended[at] = ends[agent] or cuts[agent]
            games.reward[cell], games.episode_over[cell] = team.score(), not team.agents
            if not team.agents and (success := succeeded(infos)) is not None:
                games.success[cell] = success
        observation = successor.copy() if games.episode_over.any() else successor
        for cell in zip(*games.episode_over.nonzero(), strict=True):
            self._next_episode(cell, observation[cell])
        shown, after, reward, terminal, ended, live = map(
            _side_by_side, (observation, successor, reward, terminal, ended, live)
        )
        unreported = np.full(reward.shape, np.nan)
        return Step(shown, after, reward, reward, terminal, ended, unreported, live, games)

    def keep_history(self) -> None:
        self._log = ActionLog(self._seeds.shape)

    def state_dict(self) -> dict[str, Any]:
        assert self._log
        return {"log": self._log.state_dict(), "episodes": self._episodes, "time": self._time}

    def load_state_dict(self, saved: dict[str, Any], last: Array) -> tuple[Array, Array]:
        assert self._log
        self._log.load_state_dict(saved["log"])
        self._episodes, self._time = saved["episodes"], saved["time"]
        observation, restarted = self._blank(), np.zeros(self._grid, bool)
        last = last.reshape(observation.shape)
        for cell in self._teams:
            logged = self._log.last(int(self._log.ages[cell]))
            back = logged is not None and self._play_again(cell, logged, observation[cell])
            if not (back and np.array_equal(observation[cell], last[cell])):
                self._next_episode(cell, observation[cell])
                restarted[cell] = True
        return _side_by_side(observation), _side_by_side(restarted)

    def moments(self) -> Sequence[list[Moments]]:
        return []

    def load_statistics(self, statistics: Sequence[Statistics], frozen: bool) -> None:
        """It takes none of Gymnasium's wrappers."""

    def close(self) -> None:
        for team in self._teams.values():
            team.close()

    def _blank(self) -> Array:
        return np.empty((*self._grid, *self.spaces.observation_shape), self.spaces.dtype)

    def _fill(self, lanes: Array, seen: ByAgent) -> None:
        """An empty lane shows another's observation, which keeps running statistics true."""
        encoded = {self._lanes[agent]: self._encode(one) for agent, one in seen.items()}
        if len(encoded) < len(lanes):
            lanes[:] = next(iter(encoded.values()))
        for lane, one in encoded.items():
            lanes[lane] = one

    def _follow(self, cell: Cell, time: int) -> None:
        apply_schedules(self._teams[cell].base_env, self._schedules or None, time * self._pace)

    def _begin(self, cell: Cell, time: int, lanes: Array) -> None:
        seed, episode = int(self._seeds[cell]), int(self._episodes[cell])
        self._follow(cell, time)
        seen, _ = self._teams[cell].reset(
            seeding.derive(seed, "game", episode) if episode else seed
        )
        self._fill(lanes, seen)

    def _next_episode(self, cell: Cell, lanes: Array) -> None:
        self._episodes[cell] += 1
        if self._log:
            self._log.begin(cell)
        self._begin(cell, self._time, lanes)

    def _act(self, cell: Cell, actions: Array, time: int) -> tuple[ByAgent, ...]:
        team = self._teams[cell]
        outcome = team.step({a: self._decode(actions[self._lanes[a]]) for a in team.agents})
        self._follow(cell, time)
        return outcome

    def _play_again(self, cell: Cell, logged: list[Array], lanes: Array) -> bool:
        began = self._time - len(logged)
        self._begin(cell, began, lanes)
        for time, actions in enumerate(logged, began + 1):
            self._fill(lanes, self._act(cell, actions[cell], time)[0])
            if not self._teams[cell].agents:
                return False
        return True


def _side_by_side(values: Array) -> Array:
    """From `[seed, copy, agent, ...]` to `[seed, lane, ...]`."""
    return values.reshape(len(values), -1, *values.shape[3:])
