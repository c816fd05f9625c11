"""The memory that a training's environments take."""

import gc
from contextlib import suppress

import psutil

from trainables.config import TrainingConfig
from trainables.envs.config import EnvConfig
from trainables.evaluation.playing import MAX_COPIES

MIN_COPY_BYTES = 10_000
ATARI_COPY_BYTES = 2_000_000
WORKER_BYTES = 60_000_000  # Python, NumPy and Gymnasium
RESOLUTION = 10_000_000  # less than this is lost in the allocator's noise


class Scale:
    """Weighs what was built between its making and `fill`, by what is freed with it.

    So imports, and data that all copies share, do not count.
    """

    def __init__(self) -> None:
        self._empty = self._full = _held()

    def fill(self) -> None:
        self._full = _held()

    def freed(self) -> int:
        if self._full - self._empty < RESOLUTION:
            return 0
        gc.collect()
        return max(0, self._full - _held()) // RESOLUTION * RESOLUTION


def weighed_together(env: EnvConfig) -> int:
    """Small copies show only in a crowd, and matter only in one."""
    return 32 if env.n_envs >= 256 and not (env.processes or env.exclusive) else 1


def in_processes(env: EnvConfig) -> bool:
    return bool(env.processes) or env.copies == "one_per_process"


def copy_bytes(env: EnvConfig, weight: int, copies: int) -> int:
    """From the `weight` of so many."""
    least = MIN_COPY_BYTES if env.noop_max is None else ATARI_COPY_BYTES
    return max(least, (weight - WORKER_BYTES * in_processes(env)) // copies)


def environments_bytes(config: TrainingConfig, each: int) -> int:
    """Those of training and, beside them, those of evaluation."""
    env, evaluated = config.first_env, config.eval_env or config.first_env
    max_concurrent = min(config.eval.episodes, config.eval.n_envs or MAX_COPIES)
    if env.copies == "one_per_machine":
        return each
    total = 0
    for own, count in (
        (env, env.n_envs),
        (evaluated, 1 if evaluated.sequential else max_concurrent),
    ):
        copies = config.seeds * count
        shared = type(own.processes) is int and own.processes and not own.exclusive
        workers = min(copies, own.processes or 0) if shared else copies * in_processes(own)
        total += copies * each + workers * WORKER_BYTES
    return total


def _held() -> int:
    """By this process and by the simulators that it has started."""
    process = psutil.Process()
    total = process.memory_info().rss
    for child in process.children(recursive=True):
        with suppress(psutil.Error):
            total += child.memory_full_info().uss
    return total
