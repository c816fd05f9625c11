"""Finds out, by an episode of random steps, what an environment's copies need.

A trace has a row for each step, and a column for each number of the observation, the reward and
the end. Only a column that repeats on fresh copies is evidence, so chance is taken for no fault.
"""

import gc
import json
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np

from trainables.common.code_paths import import_paths
from trainables.common.data import Array
from trainables.envs.backends.multi_agent import MultiAgentEnv
from trainables.envs.building.lookup import is_builtin
from trainables.envs.config import EnvConfig
from trainables.envs.processes.subproc import RemoteObject
from trainables.envs.single import make_env, spaces_of
from trainables.envs.spaces.observations import observation_encoder
from trainables.envs.state.global_random import GlobalRandom
from trainables.envs.wrappers import normalizers

MIN_STEPS, MAX_STEPS, MAX_SECONDS = 5, 2_000, 0.25  # of a trace
USUAL_STEPS, MAX_VALUES = 24, 1_000_000  # it has more steps only until an episode has ended
DRIFT = 0.02  # a physics engine's second run may, after a while, begin to differ by so little
MIN_TRIES, MAX_TRIES = 2, 5  # in all of which a fault must show. The most are for noisy copies
OTHER_SEEDS = 8
MIN_PATIENCE_SECONDS = 5.0  # with a second copy that waits for the first to close

_findings: dict[str, dict[str, Any]] = {}
"""Versions of an environment that differ only in numbers are tried once."""


def surveyed(config: EnvConfig) -> EnvConfig:
    """With `copies` and `sequential`, unless it is sound. Errors are for others to report."""
    if config.copies or is_builtin(config):
        return config
    plain = config.model_copy(update={"copies": "many"})
    kind = _kind(plain)
    try:
        if kind not in _findings and config.processes:
            with closing(RemoteObject(_Survey, plain)) as hosted:
                _findings[kind] = hosted(_Survey.findings)
        elif kind not in _findings:
            _findings[kind] = _Survey(plain).findings()
    except (Exception, SystemExit):
        return config
    found = dict(_findings[kind])
    if config.sequential is not None:
        found.pop("sequential", None)
    return plain.model_copy(update=found) if found else config


def _kind(config: EnvConfig) -> str:
    """A number may be a switch, so it counts whether it is 0."""

    def is_zero(number: str) -> bool:
        return not float(number)

    keys = json.loads(config.model_dump_json(), parse_float=is_zero, parse_int=is_zero)
    return repr((keys, import_paths()))


class _Copy:
    """Takes the same actions after each reset, and has global generators of its own."""

    def __init__(self, config: EnvConfig, number: int) -> None:
        self._number = number
        with GlobalRandom(number, "survey").active():
            self._env: Any = make_env(config)
        try:
            # Spaces that a class shares hold generators, which are as harmless as the global ones.
            base = getattr(self._env, "unwrapped", None)
            for name in ("observation_space", "action_space"):
                with suppress(Exception):
                    setattr(base, name, deepcopy(getattr(base, name)))
            seen, taken = spaces_of(self._env)
            self._encode, self._dice = (
                observation_encoder(seen, flatten=True).encode,
                deepcopy(taken),
            )
            at_rest = normalizers.statistics_of([normalizers.moments_of(self._env)], 1, last=False)
            normalizers.load_statistics(self._env, at_rest, frozen=True)
        except Exception:
            self.close()
            raise

    def reset(self, seed: int | None) -> Array:
        if seed is not None:
            self._random = GlobalRandom(seed, "survey")
        self._dice.seed(self._number)
        with self._random.active():
            return self._row(self._env.reset(seed=seed)[0], 0.0, False)

    def step(self) -> Array:
        env = self._env
        with self._random.active():
            if isinstance(env, MultiAgentEnv):
                seen = env.step({agent: self._dice.sample() for agent in env.agents})[0]
                row = self._row(seen, env.score(), not env.agents)
            else:
                seen, reward, terminated, truncated, _ = env.step(self._dice.sample())
                row = self._row(seen, np.asarray(reward).item(), terminated or truncated)
            if row[-1]:
                env.reset()
        return row

    def trace(self, seed: int | None, steps: int) -> Array:
        return np.array([self.reset(seed), *(self.step() for _ in range(steps))])

    def close(self) -> None:
        self._env.close()
        del self._env

    def _row(self, seen: Any, reward: float, ended: bool) -> Array:
        one = next(iter(seen.values())) if isinstance(self._env, MultiAgentEnv) else seen
        return np.append(self._encode(one), [reward, ended]).astype(np.float32)


class _CopyApart:
    def __init__(self, config: EnvConfig, number: int) -> None:
        hosted = RemoteObject(_Copy, config, number)
        self.reset, self.step = partial(hosted, _Copy.reset), partial(hosted, _Copy.step)
        self.trace, self.close = partial(hosted, _Copy.trace), hosted.close


class _Survey:
    def __init__(self, config: EnvConfig) -> None:
        self._config = config
        self._open: Callable[[EnvConfig, int], Any] = _Copy
        began = time.perf_counter()
        with closing(_Copy(config, 0)) as copy:
            rows, stop = [copy.reset(0)], time.perf_counter() + MAX_SECONDS
            most = max(USUAL_STEPS, min(MAX_STEPS, MAX_VALUES // rows[0].size))
            while len(rows) <= MIN_STEPS or (len(rows) <= most and time.perf_counter() < stop):
                rows.append(copy.step())
                most = USUAL_STEPS if rows[-1][-1] else most
        self._alone, self._steps = np.array(rows), len(rows) - 1
        self._patience = MIN_PATIENCE_SECONDS + 5 * (time.perf_counter() - began)

    def findings(self) -> dict[str, Any]:
        found: dict[str, Any] = {}
        try:
            clash = self._clashes(_Copy, MAX_TRIES)
        except (Exception, SystemExit):  # not even alone: a process can hold one copy, ever
            clash, self._open = True, _CopyApart
        if clash:
            everywhere = self._clashes(_CopyApart, MIN_TRIES)
            found["copies"] = "one_per_machine" if everywhere else "one_per_process"
        with suppress(Exception):
            found |= {"sequential": True} if self._is_sequential() else {}
        return found

    def close(self) -> None:
        """No copy outlives the test that it is for."""

    def _clashes(self, open_other: Callable[[EnvConfig, int], Any], tries: int) -> bool:
        """Whether a second copy changes what the first does, or cannot be had."""
        suspect, errors = np.ones(self._alone.shape[1], bool), 0
        for attempt in range(1, tries + 1):
            try:
                with _limited(self._patience * (1 if open_other is _Copy else 3)):
                    suspect &= ~self._repeats(self._beside(open_other))
            except (Exception, SystemExit) as error:
                errors += MIN_TRIES if isinstance(error, TimeoutError) else 1
            if not suspect.any():
                return False
            if errors:
                gc.collect()  # what the error's frames held may be a licence
                self._fresh(1)  # raises if the other copy fails by itself
            repeats = self._repeats(self._fresh(0))
            if errors >= MIN_TRIES or (repeats.all() and attempt >= MIN_TRIES):
                return True
            suspect &= repeats
            if not (errors or suspect.any()):
                return False
        return bool(suspect.any())

    def _beside(self, open_other: Callable[[EnvConfig, int], Any]) -> Array:
        """The first copy's trace, while another comes, plays and goes."""
        with closing(self._open(self._config, 0)) as first, ExitStack() as visit:
            rows = [first.reset(0), first.step()]
            other = visit.enter_context(closing(open_other(self._config, 1)))
            other.reset(1)
            while len(rows) < self._steps:
                rows.append(first.step())
                other.step()
            visit.close()
            return np.array([*rows, first.step()])

    def _is_sequential(self) -> bool:
        """Whether a used copy plays a seed otherwise, or only a reset without a seed moves on."""
        suspect = np.ones(self._alone.shape[1], bool)
        for attempt in range(1, MAX_TRIES + 1):
            with closing(self._open(self._config, 0)) as copy:
                repeats = self._repeats(copy.trace(0, self._steps))
                differs = self._departs(copy.trace(0, self._steps), repeats)
                if not differs.any():
                    firsts = (copy.reset(seed)[None] for seed in range(1, OTHER_SEEDS + 1))
                    if all(self._repeats(first).all() for first in firsts):
                        differs = ~self._repeats(copy.reset(None)[None])
            suspect &= repeats & differs
            if not suspect.any() or (repeats.all() and attempt >= MIN_TRIES):
                break
        return bool(suspect.any())

    def _departs(self, trace: Array, columns: Array) -> Array:
        """Those of `columns` in which it leaves the first trace, at the first step that any does.

        A drift is no other episode. Nor is one that only ends elsewhere, as when a clock runs on.
        """
        for step, (row, first) in enumerate(zip(trace, self._alone, strict=True)):
            if row[-1] != first[-1]:
                break
            if (columns & ~_close(row, first)).any():
                return columns & ~_close(row, first, DRIFT if step > MIN_STEPS else 1e-6)
        return np.zeros_like(columns)

    def _fresh(self, number: int) -> Array:
        with closing(self._open(self._config, number)) as copy:
            return np.asarray(copy.trace(number, self._steps))

    def _repeats(self, trace: Array) -> Array:
        """By column, whether it is how the first trace begins."""
        return np.asarray(_close(trace, self._alone[: len(trace)]).all(0))


def _close(values: Array, others: Array, within: float = 1e-6) -> Array:
    return np.isclose(values, others, within, within, equal_nan=True)


@contextmanager
def _limited(seconds: float) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def give_up(*_: object) -> None:
        raise TimeoutError

    handler = signal.signal(signal.SIGALRM, give_up)
    timer = signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, *timer)
        signal.signal(signal.SIGALRM, handler)
