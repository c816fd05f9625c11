"""Measures the memory of one copy of an environment, and estimates that of a training's copies."""

import gc
from contextlib import suppress

import psutil

from trainables.config import TrainingConfig
from trainables.envs.config import EnvConfig
from trainables.evaluation.playing import MAX_COPIES

MIN_COPY_BYTES, ATARI_COPY_BYTES = 10_000, 2_000_000
WORKER_BYTES = 60_000_000  # Python, NumPy and Gymnasium
RESOLUTION = 10_000_000  # smaller changes are lost in the allocator's noise


def resident_bytes() -> int:
    """The memory of this process, and of the simulators that it has started."""
    process = psutil.Process()
    total = process.memory_info().rss
    for child in process.children(recursive=True):
        with suppress(psutil.Error):
            total += child.memory_full_info().uss
    return total


def bytes_per_copy(env: EnvConfig, copies: int, before: int, while_open: int) -> int:
    """Counts what closing `copies` has freed, which leaves out imports and shared data."""
    freed = 0
    if while_open - before >= RESOLUTION:
        gc.collect()
        freed = max(0, while_open - resident_bytes()) // RESOLUTION * RESOLUTION
    floor = MIN_COPY_BYTES if env.noop_max is None else ATARI_COPY_BYTES
    return max(floor, (freed - WORKER_BYTES * _workers(env, 1)) // copies)


def environments_bytes(config: TrainingConfig, per_copy: int) -> int:
    """The memory of training's copies and of evaluation's, which are open at the same time."""
    env, eval_env = config.first_env, config.evaluated_env
    if env.copies == "one_per_machine":
        return per_copy
    together = min(config.eval.episodes, config.eval.n_envs or MAX_COPIES)
    training, evaluation = env.n_envs, 1 if eval_env.sequential else together
    batches = (env, config.seeds * training), (eval_env, config.seeds * evaluation)
    return sum(count * per_copy + _workers(each, count) * WORKER_BYTES for each, count in batches)


def _workers(env: EnvConfig, copies: int) -> int:
    if env.processes is True or env.copies == "one_per_process":
        return copies
    return min(copies, env.processes or 0)
