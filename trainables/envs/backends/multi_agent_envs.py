"""Steps copies of a PettingZoo environment, with one slot in the batch for each learning agent."""

from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np

from trainables.common import seeding
from trainables.common.cleanup import on_error
from trainables.common.data import Array, Games, Step
from trainables.common.info import read_team
from trainables.envs.backends.multi_agent import ByAgent, MultiAgentEnv, succeeded
from trainables.envs.base import Cell, Envs
from trainables.envs.building.factory import EnvFactory
from trainables.envs.building.wrapping import make_wrapped
from trainables.envs.schedules import ScheduleClock
from trainables.envs.spaces.interface import interface_of
from trainables.envs.state.action_log import ActionLog


class MultiAgentEnvs(Envs):
    """Seeds every episode, so that its seed and its actions are enough to restore it."""

    def __init__(self, factory: EnvFactory, seeds: Array, clock: ScheduleClock) -> None:
        config, self._seeds, self._clock, self._time = factory.config, seeds, clock, 0
        self._envs: dict[Cell, MultiAgentEnv] = {}
        with on_error(self.close):
            for cell in np.ndindex(seeds.shape):
                self._envs[cell] = MultiAgentEnv(make_wrapped(factory), config)
        first = self._envs[0, 0]
        self.action_space, self.horizon = first.single_action_space, first.horizon
        spaces, observations, actions = interface_of(
            first.single_observation_space, self.action_space, config
        )
        self._slots = {agent: slot for slot, agent in enumerate(first.possible_agents)}
        self.spaces = replace(spaces, agents=len(self._slots), idles=True)
        self._encode, self._decode = observations.encode, actions.decode
        self._grid = (*seeds.shape, len(self._slots))
        self._no_success = np.full(self._grid, np.nan)
        self._final_masks = np.empty(self._grid, object)
        self._episodes = np.zeros(seeds.shape, np.int64)
        self._log = ActionLog(seeds.shape)

    def reset(self) -> Array:
        observation = self._empty_observations()
        for cell in self._envs:
            self._start_episode(cell, self._time, observation[cell])
        return _merge_agent_axis(observation)

    def step(self, actions: Array) -> Step:
        actions = actions.reshape(*self._grid, *actions.shape[2:])
        successor, reward = self._empty_observations(), np.zeros(self._grid)
        live, terminal, over = np.zeros(self._grid, bool), *np.ones((2, *self._grid), bool)
        shape = self._seeds.shape
        readings = np.empty(shape, object) if self.info_keys else None
        games = Games(np.zeros(shape), np.zeros(shape, bool), np.full(shape, np.nan), readings)
        self._log.add(actions)
        self._time += 1
        for cell, env in self._envs.items():
            raw, rewards, terminated, truncated, infos = self._act(cell, actions[cell], self._time)
            self._fill(successor[cell], raw)
            for agent, earned in rewards.items():
                slot = (*cell, self._slots[agent])
                live[slot], reward[slot], terminal[slot] = True, earned, terminated[agent]
                over[slot] = terminated[agent] or truncated[agent]
                if over[slot]:
                    self._final_masks[slot] = deepcopy(env.mask_of(agent))
            games.reward[cell], games.episode_over[cell] = env.score(), not env.agents
            if readings is not None:
                readings[cell] = read_team(infos.values(), self.info_keys)
            if not env.agents and (success := succeeded(infos)) is not None:
                games.success[cell] = success
        observation = successor.copy() if games.episode_over.any() else successor
        for cell in zip(*games.episode_over.nonzero(), strict=True):
            self._next_episode(cell, observation[cell])
        fields = observation, successor, reward, reward, terminal, over, self._no_success, live
        return Step._make([*map(_merge_agent_axis, fields), games, True])

    def given_masks(self) -> Array:
        given = np.stack([np.empty(self._grid, object), self._final_masks], -1)
        for cell, env in self._envs.items():
            for agent in env.agents:
                given[*cell, self._slots[agent], 0] = env.mask_of(agent)
        return _merge_agent_axis(given)

    def state_dict(self) -> dict[str, Any]:
        return {"log": self._log.state_dict(), "episodes": self._episodes, "time": self._time}

    def load_state_dict(self, saved: dict[str, Any], last: Array) -> tuple[Array, Array]:
        self._log.load_state_dict(saved["log"])
        self._episodes, self._time = saved["episodes"], saved["time"]
        observation, restarted = self._empty_observations(), np.zeros(self._grid, bool)
        last = last.reshape(observation.shape)
        for cell in self._envs:
            logged = self._log.last(int(self._log.ages[cell]))
            replayed = logged is not None and self._replay(cell, logged, observation[cell])
            if not (replayed and np.array_equal(observation[cell], last[cell])):
                self._next_episode(cell, observation[cell])
                restarted[cell] = True
        return _merge_agent_axis(observation), _merge_agent_axis(restarted)

    def close(self) -> None:
        for env in self._envs.values():
            env.close()

    def _empty_observations(self) -> Array:
        return np.empty((*self._grid, *self.spaces.observation_shape), self.spaces.dtype)

    def _fill(self, slots: Array, observations: ByAgent) -> None:
        """An absent agent's slot copies another's, so that it does not skew running statistics."""
        encoded = {self._slots[agent]: self._encode(raw) for agent, raw in observations.items()}
        if len(encoded) < len(slots):
            slots[:] = next(iter(encoded.values()))
        for slot, observation in encoded.items():
            slots[slot] = observation

    def _start_episode(self, cell: Cell, time: int, slots: Array) -> None:
        env, seed, episode = self._envs[cell], int(self._seeds[cell]), int(self._episodes[cell])
        self._clock.apply(env.base_env, time)
        self._fill(slots, env.reset(seeding.derive(seed, "game", episode) if episode else seed)[0])

    def _next_episode(self, cell: Cell, slots: Array) -> None:
        self._episodes[cell] += 1
        self._log.begin(cell)
        self._start_episode(cell, self._time, slots)

    def _act(self, cell: Cell, actions: Array, time: int) -> tuple[ByAgent, ...]:
        env = self._envs[cell]
        outcome = env.step({a: self._decode(actions[self._slots[a]]) for a in env.agents})
        self._clock.apply(env.base_env, time)
        return outcome

    def _replay(self, cell: Cell, logged: list[Array], slots: Array) -> bool:
        start = self._time - len(logged)
        self._start_episode(cell, start, slots)
        for time, actions in enumerate(logged, start + 1):
            self._fill(slots, self._act(cell, actions[cell], time)[0])
            if not self._envs[cell].agents:
                return False
        return True


def _merge_agent_axis(values: Array) -> Array:
    """Reshapes `[seed, copy, agent, ...]` to `[seed, slot, ...]`."""
    return values.reshape(len(values), -1, *values.shape[3:])
