"""One contender in a process of its own, which sleeps between its turns.

Libraries size their thread pools as they load, so this module imports none until it is pinned.
"""

import contextlib
import multiprocessing
import os
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from benchmarks.speed.cases import FLOOR, ONE_SEED, OURS, RELEASED, SB3, SBX, Case

ONE_THREAD = {
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    "JAX_PLATFORMS": "cpu",
    "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1",
    # On one core, handing work to another thread only costs SBX time.
    "JAX_CPU_ENABLE_ASYNC_DISPATCH": "false",
}
SECONDS_TO_EXIT = 5


class Failed(RuntimeError):
    """A case could not be measured reliably."""


class Worker:
    def __init__(self, name: str, connection: Connection) -> None:
        self.name, self._connection = name, connection

    def take_turn(self, steps: int) -> Any:
        return self.call("take_turn", steps)

    def call(self, method: str, *arguments: object) -> Any:
        try:
            self._connection.send((method, arguments))
            error, result = self._connection.recv()
        except (EOFError, OSError):
            raise Failed(f"the process of {self.name} died") from None
        if error:
            raise Failed(f"{self.name} raised an error:\n{error}")
        return result


@contextlib.contextmanager
def start(
    name: str, case: Case, device: str, core: int | None, release: Path | None = None
) -> Iterator[Worker]:
    context = multiprocessing.get_context("spawn")
    near, far = context.Pipe()
    with tempfile.TemporaryDirectory(prefix="speed-cache-") as cache:
        build = partial(_build, name, case, device, release)
        process = context.Process(target=_serve, args=(far, build, device, core, cache))
        process.start()
        far.close()
        try:
            yield Worker(name, near)
        finally:
            near.close()
            process.join(SECONDS_TO_EXIT)
            process.kill()
            process.join()


def _serve(
    connection: Connection, build: Callable[[], object], device: str, core: int | None, cache: str
) -> None:
    if sys.platform == "linux" and core is not None:
        os.sched_setaffinity(0, {core})
    # Empty caches, so that the compile time is the one of a first run.
    os.environ.update(ONE_THREAD, TUNER_CACHE_DIR=cache, JAX_ENABLE_COMPILATION_CACHE="false")
    if device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    os.chdir(cache)  # MuJoCo leaves a log of its warnings in the working folder
    os.dup2(2, 1)  # standard output is kept for the tables
    contender = None
    with contextlib.suppress(EOFError, ConnectionError, KeyboardInterrupt):
        while True:
            method, arguments = connection.recv()
            try:
                contender = contender or build()
                connection.send((None, getattr(contender, method)(*arguments)))
            except Exception:
                connection.send((traceback.format_exc(), None))


def _build(name: str, case: Case, device: str, release: Path | None) -> object:
    if name == RELEASED and release:
        sys.path.insert(0, str(release))
        from benchmarks.speed.released import Released

        return Released(case, device, release)
    if name in (OURS, ONE_SEED):
        from benchmarks.speed.ours import Ours, OursPacked

        if name == OURS and case.packed:
            return OursPacked(case, device)
        return Ours(case if name == OURS else replace(case, seeds=1), device)
    if name == SB3:
        from benchmarks.speed.peer_sb3 import StableBaselines

        return StableBaselines(case, device)
    if name == SBX:
        from benchmarks.speed.peer_sbx import Sbx

        return Sbx(case, device)
    if name == FLOOR:
        from benchmarks.speed.floor import Floor

        return Floor(case, device)
    raise ValueError(f"unknown contender '{name}'")
