"""Splits a grid of environments among worker processes, which step in parallel."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import pairwise
from operator import attrgetter, methodcaller
from typing import Any

import numpy as np

from trainables.common.cleanup import on_error
from trainables.common.data import Array, Games, Step
from trainables.envs.backends.local import local_envs
from trainables.envs.base import Envs
from trainables.envs.config import EnvConfig
from trainables.envs.goals import EnvGoalRules
from trainables.envs.processes.remote import RemoteObject
from trainables.envs.state import global_random
from trainables.envs.wrappers.normalizers import Moments, Statistics


class SubprocEnvs(Envs):
    """Also implements `GoalRules`, by asking its first copy."""

    def __init__(self, config: EnvConfig, seeds: Array, progress_per_step: float | None) -> None:
        self._config, self._progress_per_step = config, progress_per_step
        self._n_seeds, row = len(seeds), seeds.reshape(1, -1)
        if not config.exclusive:
            count = row.size if config.processes is True else min(row.size, config.processes or 1)
            self._start(np.array_split(row, count, 1))
            return
        self._start([row[:, :1]])  # shows how many copies one instance holds
        if row.size > 1:
            self.close()
            size = self.copies_per_instance
            self._start([s[None, i : i + size] for s in seeds for i in range(0, len(s), size)])

    def _start(self, shards: list[Array]) -> None:
        self._workers = [
            RemoteObject(_build, self._config, seeds, self._progress_per_step, wait=False)
            for seeds in shards
        ]
        with on_error(self.close):
            for worker in self._workers:
                worker.receive()
            fields = attrgetter("spaces", "action_space", "horizon", "copies_per_instance")
            found = self.call_on_first(fields)
        self.spaces, self.action_space, self.horizon, self.copies_per_instance = found
        self._copy_ranges = list(pairwise(np.cumsum([0, *(seeds.size for seeds in shards)])))
        self._first_slots = [start * self.spaces.agents for start, _ in self._copy_ranges[1:]]

    def rewards(self, achieved: Array, desired: Array) -> Array:
        return np.asarray(self._workers[0](_call_goal_rule, "rewards", achieved, desired))

    def terminals(self, achieved: Array, desired: Array) -> Array:
        return np.asarray(self._workers[0](_call_goal_rule, "terminals", achieved, desired))

    def call_on_first(self, function: Callable[[Any], Any]) -> Any:
        return self._workers[0](function)

    def reset(self) -> Array:
        return self._join(self._call(methodcaller("reset")))

    def step(self, actions: Array) -> Step:
        *fields, games, _ = zip(*self._call(_step, self._split(actions)), strict=True)
        joined = self._join_each(fields)
        joined.append(games[0] and Games(*self._join_each(zip(*games, strict=True))))
        return Step(*joined)

    def given_masks(self) -> Array | None:
        parts = self._call(methodcaller("given_masks"))
        return None if parts[0] is None else self._join(parts)

    def read_info(self, keys: Sequence[str]) -> None:
        self._call(methodcaller("read_info", keys))

    def keep_history(self) -> None:
        self._call(methodcaller("keep_history"))

    def state_dict(self) -> dict[str, Any]:
        return {"processes": self._call(_save)}

    def load_state_dict(self, saved: dict[str, Any], last: Array) -> tuple[Array, Array]:
        # A copy that ran in the training's own process may since have been found to need another.
        states = saved.get("processes") or [{"envs": saved}]
        results = self._call(_load, states, self._split(last))
        observation, restarted = map(self._join, zip(*results, strict=True))
        return observation, restarted

    def moments(self) -> Sequence[list[Moments]]:
        return [copy for shard in self._call(methodcaller("moments")) for copy in shard]

    def load_statistics(self, statistics: Sequence[Statistics], frozen: bool) -> None:
        for worker, (start, stop) in zip(self._workers, self._copy_ranges, strict=True):
            worker(methodcaller("load_statistics", statistics[start:stop], frozen))

    def close(self) -> None:
        for worker in self._workers:  # so that all shut down in parallel
            worker.connection.close()
        for worker in self._workers:
            worker.close()

    def _call(self, function: Callable[..., Any], *columns: Sequence[Any]) -> list[Any]:
        """Runs `function` on every worker's backend, with that worker's entry of each column."""
        for worker, *arguments in zip(self._workers, *columns, strict=True):
            worker.send(function, *arguments)
        return [worker.receive() for worker in self._workers]

    def _split(self, values: Array) -> list[Array]:
        return np.split(values.reshape(1, -1, *values.shape[2:]), self._first_slots, 1)

    def _join_each(self, fields: Iterable[Sequence[Any]]) -> list[Any]:
        return [None if parts[0] is None else self._join(parts) for parts in fields]

    def _join(self, parts: Sequence[Array]) -> Array:
        return np.concatenate(parts, 1).reshape(self._n_seeds, -1, *parts[0].shape[2:])


def _build(config: EnvConfig, seeds: Array, progress_per_step: float | None) -> Envs:
    global_random.seed_globals(int(seeds[0, 0]), "process")
    return local_envs(config, seeds, 1, progress_per_step)


def _step(envs: Envs, actions: Array) -> Step:
    return envs.step(actions)


def _save(envs: Envs) -> dict[str, Any]:
    """A worker's state includes the global generators of its process."""
    return {"envs": envs.state_dict(), "global": global_random.states()}


def _load(envs: Envs, saved: dict[str, Any], last: Array) -> tuple[Array, Array]:
    result = envs.load_state_dict(saved["envs"], last)
    if "global" in saved:
        global_random.set_states(saved["global"])
    return result


@cache
def _goal_rules(envs: Any) -> EnvGoalRules:
    return EnvGoalRules(envs.first)


def _call_goal_rule(envs: Any, name: str, achieved: Array, desired: Array) -> Any:
    return getattr(_goal_rules(envs), name)(achieved, desired)
