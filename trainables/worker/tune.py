"""The Ray Trainable. The only module of this package that imports Ray."""

import gc
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

import ray
import torch
from ray import tune
from ray._raylet import setproctitle  # type: ignore[attr-defined]
from ray.experimental import internal_kv
from ray.util.metrics import Gauge

from trainables.common import file_use, store, versions
from trainables.common.messages import Blocked, Ended, Packed, Report, RunId, find
from trainables.training.own import heartbeat
from trainables.worker import workplace
from trainables.worker.job import Job
from trainables.worker.leaks import Leaks
from trainables.worker.pack_runner import PackRunner
from trainables.worker.runner import SECONDS_PER_CALL
from trainables.worker.runners import runner_for
from trainables.worker.script_runner import ScriptRunner

T = TypeVar("T")
SECONDS_TO_CLOSE = 60.0
SECONDS_BETWEEN_HEARTBEATS = 0.5
HEARTBEATS = b"tuner heartbeats"
GAUGES = {
    "score": "A trial's objective",
    "last_10_average_returns": "Mean return of a trial's last 10 episodes",
    "last_100_average_returns": "Mean return of a trial's last 100 episodes",
    "steps": "Environment steps that a trial has taken",
    "steps_per_second": "A trial's environment steps a second",
}


@dataclass(frozen=True, repr=False)
class Opaque(Generic[T]):
    """Hides a value from Ray Tune, which would otherwise average and log everything in it."""

    value: T


@dataclass(frozen=True)
class Driver:
    """What a worker needs to know of the driver's node."""

    versions: dict[str, str]
    relay: str | None = None
    """Names a file that shows whether the storage is in reach, and an actor that reaches it."""
    seconds_per_call: float = SECONDS_PER_CALL
    """How long a worker may train on while it has nothing to say."""


class Retired(Exception):
    """Tune reuses no worker that has raised. The job has not begun, and gets a new worker."""


class Worker(tune.Trainable):
    """Runs one job after another: a reused worker starts 40 times sooner than a new one."""

    def setup(self, config: dict[str, Any]) -> None:
        _handle_sigterm()
        self._gauges = {
            name: Gauge(f"tuner_{name}", text, tag_keys=("study", "trial"))
            for name, text in GAUGES.items()
        }
        self._modules_frozen, self._leaks = 0, Leaks()
        self._why_retired: str | None = None
        file_use.watch()
        self._begin(*config["job"].value)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.cleanup()
        if self._runner.had_gpu_fault:
            self._why_retired = "its worker had met a GPU error"
        elif self._leaks.outgrown():
            self._why_retired = "its worker had outgrown its share of memory"
        self._begin(*new_config["job"].value)
        return True

    def step(self) -> dict[str, Any]:
        if self._why_retired:
            raise Retired(self._why_retired)
        if self._mismatch:
            return {"messages": Opaque([Blocked(f"its node {self._mismatch}")])}
        # Ray fixes an actor's name when it starts, but shows its process title as it changes.
        setproctitle(f"ray::{self._status}")
        last_start = time.monotonic() + self._seconds_per_call - SECONDS_PER_CALL
        while not (messages := self._runner.advance()) and time.monotonic() < last_start:
            pass
        packed = find(Packed, messages)
        for run, own in packed.by_run.items() if packed else [(self._run, messages)]:
            if report := find(Report, own):
                self._publish(run, report.metrics | {"steps": report.steps})
        return {"messages": Opaque(messages), "done": find(Ended, messages) is not None}

    def suspend(self) -> None:
        self._runner.suspend()

    def drop(self, runs: list[RunId]) -> None:
        assert isinstance(self._runner, PackRunner)
        self._runner.drop(runs)

    def release(self) -> None:
        """Ends a script now, as Tune may keep this worker idle for long before its `cleanup`."""
        if isinstance(self._runner, ScriptRunner):
            self._runner.close()

    def cleanup(self) -> None:
        # The driver does not watch this, and a simulator that hangs here would hold the next trial.
        last_resort = threading.Timer(SECONDS_TO_CLOSE, os._exit, [1])
        last_resort.start()
        self._runner.close()
        last_resort.cancel()
        self._over.set()
        if not isinstance(self._runner, PackRunner):  # which has let go of its runs
            self._runner.training = None
        self._collect_garbage()
        if not self._runner.had_gpu_fault:  # or it would raise the same error again
            torch.cuda.empty_cache()

    def _collect_garbage(self) -> None:
        """Frees a trial's cycles at once, without walking through all of PyTorch each time.

        What is frozen is never collected. So freezing happens between trials, and only after
        new imports, or a little could be lost with every trial.
        """
        gc.collect()
        if len(sys.modules) > self._modules_frozen:
            self._modules_frozen = len(sys.modules)
            gc.freeze()

    def _begin(self, job: Job, driver: Driver) -> None:
        if job.workplace:
            workplace.enter(job.workplace)
        files = None
        if job.checkpoints and driver.relay:
            name = driver.relay
            files = store.Relayed(job.checkpoints.address, name, partial(_call_relay, name))
        self._runner = runner_for(job, files)
        self._mismatch = versions.mismatch(versions.of_this_node(), driver.versions)
        self._over, self._seconds_per_call = threading.Event(), driver.seconds_per_call
        if self._runner.has_own_trainer:
            watched = (job.run, self._over)
            threading.Thread(target=_send_heartbeats, args=watched, daemon=True).start()
        self._study = job.study.encode("ascii", "backslashreplace").decode()  # all that Ray takes
        self._run, self._status = job.run, f"trial {job.run} starting ({self._study})"

    def _publish(self, run: RunId, result: dict[str, Any]) -> None:
        score = "none yet" if result["score"] is None else f"{result['score']:.4g}"
        trial, study = str(run), self._study
        self._status = f"trial {trial} score {score} at {result['steps']:,} steps ({study})"
        print(self._status, flush=True)  # the actor's log in the dashboard
        for name, gauge in self._gauges.items():
            if result.get(name) is not None:
                gauge.set(result[name], {"study": study, "trial": trial})


def _handle_sigterm() -> None:
    """Ray's handler raises SystemExit within the trial, which would pass for the trial's fault.

    A node that was started with the signal blocked is to outlast it, so that its trials can save.
    The programs that a trial starts must still end by it.
    """
    default = partial(signal.signal, signal.SIGTERM, signal.SIG_DFL)
    if signal.SIGTERM not in signal.pthread_sigmask(signal.SIG_BLOCK, []):
        default()
        return
    signal.signal(signal.SIGTERM, lambda *_: None)
    os.register_at_fork(after_in_child=default)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])


def last_step(run: RunId) -> float:
    """For the driver: when a user's trainer was last seen to step, in seconds since the epoch."""
    return float(internal_kv._internal_kv_get(_heartbeat_key(run), namespace=HEARTBEATS) or 0)


def _send_heartbeats(run: RunId, over: threading.Event) -> None:
    """Goes around Tune, which hears nothing until a trainer's `advance` returns."""
    key, seen = _heartbeat_key(run), heartbeat.steps
    with suppress(ray.exceptions.RayError, RuntimeError):  # Ray is shutting down
        while not over.wait(SECONDS_BETWEEN_HEARTBEATS):
            if seen != (seen := heartbeat.steps):
                internal_kv._internal_kv_put(key, str(time.time()), namespace=HEARTBEATS)


def _heartbeat_key(run: RunId) -> bytes:
    return f"{ray.get_runtime_context().get_job_id()} {run}".encode()


def _call_relay(name: str, *arguments: Any) -> Any:
    try:
        return ray.get(ray.get_actor(name).call.remote(*arguments))
    except ray.exceptions.RayError as error:
        cause = getattr(error, "cause", None)
        raise (cause if isinstance(cause, OSError) else OSError(str(error))) from None
