"""Detects an environment's `copies` and `sequential` settings, by comparing random episodes.

A trace has a row for each step, and a column for each observed number, the reward and the end.
Only columns that repeat on fresh copies count as evidence, so noise is not mistaken for a limit.
"""

import gc
import json
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np

from trainables.common.cleanup import on_error
from trainables.common.code_paths import import_paths
from trainables.common.data import Array
from trainables.envs.backends.multi_agent import as_multi_agent
from trainables.envs.building.lookup import is_builtin
from trainables.envs.config import EnvConfig
from trainables.envs.processes.remote import RemoteObject
from trainables.envs.single import make_env, spaces_of
from trainables.envs.spaces.allowed import sample_allowed
from trainables.envs.spaces.observations import observation_encoder
from trainables.envs.state.global_random import GlobalRandom
from trainables.envs.wrappers import normalizers
from trainables.training.diagnostics.random_rollout import DRIFT, trace_budget

MIN_STEPS, USUAL_STEPS = 5, 24
MAX_STEPS, MAX_VALUES = 2_000, 1_000_000  # a trace is longer than usual only until an episode ends
MIN_TRIES, MAX_TRIES = 2, 5  # a limit must show in every try. Noisy environments get the most
OTHER_SEEDS = 8
MIN_TIMEOUT_SECONDS = 5.0  # for a second copy that blocks until the first is closed

detected: dict[str, dict[str, Any]] = {}


def with_copy_limits(config: EnvConfig) -> EnvConfig:
    """Sets `copies` and `sequential` if they are needed. Other checks report any error."""
    if config.copies or is_builtin(config):
        return config
    plain = config.model_copy(update={"copies": "many"})
    key = _cache_key(plain)
    try:
        if key not in detected and config.processes:
            with closing(RemoteObject(_Detector, plain)) as remote:
                detected[key] = remote(_Detector.detect)
        elif key not in detected:
            detected[key] = _Detector(plain).detect()
    except (Exception, SystemExit):
        return config
    found = {name: value for name, value in detected[key].items() if getattr(config, name) is None}
    return plain.model_copy(update=found) if found else config


def _cache_key(config: EnvConfig) -> str:
    """Versions that differ only in numbers share a key, but 0 is kept apart: it may be a switch."""

    def is_zero(number: str) -> bool:
        return not float(number)

    settings = json.loads(config.model_dump_json(), parse_float=is_zero, parse_int=is_zero)
    return repr((settings, import_paths()))


class _Copy:
    """Takes the same actions after each reset, with its own state of the global generators."""

    def __init__(self, config: EnvConfig, number: int) -> None:
        with GlobalRandom(number, "probe").active():
            env = make_env(config)
        self._number, self._base, self._env = number, env, as_multi_agent(env)
        with on_error(self.close):
            # Class-level spaces share a generator, which is as harmless as the global ones.
            unwrapped = getattr(env, "unwrapped", None)
            for name in ("observation_space", "action_space"):
                with suppress(Exception):
                    setattr(unwrapped, name, deepcopy(getattr(unwrapped, name)))
            observation_space, action_space = spaces_of(env)
            self._sampler = deepcopy(action_space)
            self._encode = observation_encoder(observation_space, flatten=True).encode
            initial = normalizers.statistics_of([normalizers.moments_of(env)], 1, last=False)
            normalizers.load_statistics(env, initial, frozen=True)

    def reset(self, seed: int | None) -> Array:
        if seed is not None:
            self._random = GlobalRandom(seed, "probe")
        self._sampler.seed(self._number)
        with self._random.active():
            return self._row(self._env.reset(seed)[0], 0.0)

    def step(self) -> Array:
        with self._random.active():
            masks = {agent: self._env.mask_of(agent) for agent in self._env.agents}
            actions = {agent: sample_allowed(self._sampler, mask) for agent, mask in masks.items()}
            observations = self._env.step(actions)[0]
            row = self._row(observations, self._env.score())
            if not self._env.agents:
                self._env.reset()
        return row

    def trace(self, seed: int | None, steps: int) -> Array:
        return np.array([self.reset(seed), *(self.step() for _ in range(steps))])

    def close(self) -> None:
        self._base.close()
        del self._base, self._env  # some simulators release their licence only in `__del__`

    def _row(self, observations: dict[Any, Any], reward: float) -> Array:
        first = self._encode(next(iter(observations.values())))
        return np.append(first, [reward, not self._env.agents]).astype(np.float32)


class _RemoteCopy:
    def __init__(self, config: EnvConfig, number: int) -> None:
        remote = RemoteObject(_Copy, config, number)
        self.reset, self.step = partial(remote, _Copy.reset), partial(remote, _Copy.step)
        self.trace, self.close = partial(remote, _Copy.trace), remote.close


Opener = Callable[[EnvConfig, int], Any]


class _Detector:
    """Compares traces with a reference, which is that of a fresh copy with no other one open."""

    def __init__(self, config: EnvConfig) -> None:
        self._config, started = config, time.perf_counter()
        self._open: Opener = _Copy
        with closing(_Copy(config, 0)) as copy:
            rows, budget = [copy.reset(0)], trace_budget()
            limit = max(USUAL_STEPS, min(MAX_STEPS, MAX_VALUES // rows[0].size))
            while (next(budget) and len(rows) <= limit) or len(rows) <= MIN_STEPS:
                rows.append(copy.step())
                limit = USUAL_STEPS if rows[-1][-1] else limit
        self._reference, self._steps = np.array(rows), len(rows) - 1
        self._timeout = MIN_TIMEOUT_SECONDS + 5 * (time.perf_counter() - started)

    def detect(self) -> dict[str, Any]:
        found: dict[str, Any] = {}
        try:
            conflict = self._conflicts(_Copy, MAX_TRIES)
        except (Exception, SystemExit):  # a process can build only one copy in its lifetime
            conflict, self._open = True, _RemoteCopy
        if conflict:
            across_processes = self._conflicts(_RemoteCopy, MIN_TRIES)
            found["copies"] = "one_per_machine" if across_processes else "one_per_process"
        with suppress(Exception):
            if self._is_sequential():
                found["sequential"] = True
        return found

    def _conflicts(self, open_other: Opener, tries: int) -> bool:
        """Whether a second copy cannot be opened, or changes what the first does."""
        suspect, errors = np.ones(self._reference.shape[1], bool), 0
        for attempt in range(1, tries + 1):
            try:
                with _time_limit(self._timeout * (1 if open_other is _Copy else 3)):
                    suspect &= ~self._matches(self._trace_beside(open_other))
            except (Exception, SystemExit) as error:
                errors += MIN_TRIES if isinstance(error, TimeoutError) else 1
            if not suspect.any():
                return False
            if errors:
                gc.collect()  # the error's frames may hold a licence
                self._fresh_trace(1)  # raises if the second copy fails even alone
            repeats = self._matches(self._fresh_trace(0))
            if errors >= MIN_TRIES or (repeats.all() and attempt >= MIN_TRIES):
                return True
            suspect &= repeats
            if not (errors or suspect.any()):
                return False
        return bool(suspect.any())

    def _trace_beside(self, open_other: Opener) -> Array:
        """The trace of one copy, while another is opened, stepped and closed."""
        with closing(self._open(self._config, 0)) as first:
            rows = [first.reset(0), first.step()]
            with closing(open_other(self._config, 1)) as other:
                other.reset(1)
                while len(rows) < self._steps:
                    rows.append(first.step())
                    other.step()
            return np.array([*rows, first.step()])

    def _is_sequential(self) -> bool:
        """Whether a used copy plays a seed differently, or only an unseeded reset moves on."""
        suspect = np.ones(self._reference.shape[1], bool)
        for attempt in range(1, MAX_TRIES + 1):
            with closing(self._open(self._config, 0)) as copy:
                repeats = self._matches(copy.trace(0, self._steps))
                differs = self._first_differences(copy.trace(0, self._steps), repeats)
                if not differs.any():
                    starts = (copy.reset(seed)[None] for seed in range(1, OTHER_SEEDS + 1))
                    if all(self._matches(start).all() for start in starts):
                        differs = ~self._matches(copy.reset(None)[None])
            suspect &= repeats & differs
            if not suspect.any() or (repeats.all() and attempt >= MIN_TRIES):
                break
        return bool(suspect.any())

    def _first_differences(self, trace: Array, columns: Array) -> Array:
        """Which of `columns` differ from the reference, at the first step where any does.

        Neither drift nor a different end, as from a clock that runs on, makes another episode.
        """
        for step, (row, expected) in enumerate(zip(trace, self._reference, strict=True)):
            if row[-1] != expected[-1]:
                break
            if (columns & ~_close(row, expected)).any():
                return columns & ~_close(row, expected, DRIFT if step > MIN_STEPS else 1e-6)
        return np.zeros_like(columns)

    def _fresh_trace(self, number: int) -> Array:
        with closing(self._open(self._config, number)) as copy:
            return np.asarray(copy.trace(number, self._steps))

    def _matches(self, trace: Array) -> Array:
        """For each column, whether the reference begins with `trace`."""
        return np.asarray(_close(trace, self._reference[: len(trace)]).all(0))


def _close(values: Array, others: Array, tolerance: float = 1e-6) -> Array:
    return np.isclose(values, others, tolerance, tolerance, equal_nan=True)


@contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    """Raises `TimeoutError` in its block. Signals, and so the limit, need the main thread."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def time_out(*_: object) -> None:
        raise TimeoutError

    handler = signal.signal(signal.SIGALRM, time_out)
    timer = signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, *timer)
        signal.signal(signal.SIGALRM, handler)
