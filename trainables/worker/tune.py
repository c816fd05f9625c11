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
from typing import Any

import ray
import torch
from ray import tune
from ray._raylet import setproctitle  # type: ignore[attr-defined]
from ray.experimental import internal_kv
from ray.util.metrics import Gauge
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from trainables.common import file_use, store, versions
from trainables.config import TrainingConfig
from trainables.training.own import heartbeat
from trainables.worker import workplace
from trainables.worker.leaks import Leaks
from trainables.worker.runner import CheckpointConfig, Trial

SECONDS_TO_CLOSE = 60.0
SECONDS_BETWEEN_PULSES = 0.5
PULSES = b"tuner pulses"
GAUGES = {
    "score": "A trial's objective",
    "last_10_average_returns": "Mean return of a trial's last 10 episodes",
    "last_100_average_returns": "Mean return of a trial's last 100 episodes",
    "steps": "Environment steps that a trial has taken",
    "steps_per_second": "A trial's environment steps a second",
}


@dataclass(frozen=True, repr=False)
class Parcel:
    """Closed to Tune, which would average each number in a result and print it, weights too."""

    content: dict[str, Any]


class Outgrown(Exception):
    """Tune reuses no worker that has raised. The trial has not begun, and gets a new one."""


class Worker(tune.Trainable):
    """Runs one trial after another: a reused worker starts a trial 40 times sooner than a new one.

    The `orders` in its config are those of `StudyController.next_trial`.
    """

    def setup(self, config: dict[str, Any]) -> None:
        # Ray's handler raises SystemExit within the trial, which would pass for the trial's fault.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        self._gauges = {
            name: Gauge(f"tuner_{name}", text, tag_keys=("study", "trial"))
            for name, text in GAUGES.items()
        }
        self._modules_frozen, self._leaks, self._outgrown = 0, Leaks(), False
        file_use.watch()
        self._begin(config["orders"].content)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.cleanup()
        self._outgrown = self._leaks.outgrown()
        self._begin(new_config["orders"].content)
        return True

    def step(self) -> dict[str, Any]:
        if self._outgrown:
            raise Outgrown
        if self._mismatch:
            return {"message": Parcel({"stalled": {"reason": f"its node {self._mismatch}"}})}
        # Ray fixes an actor's name when it starts, but shows its process title as it changes.
        setproctitle(f"ray::{self._status}")
        message = self._trial.advance()
        if used := workplace.files_used():
            message = message | {"used": used}
        if report := message.get("report"):
            self._publish(report["metrics"] | {"steps": report["steps"]})
        return {"message": Parcel(message), "done": "end" in message}

    def suspend(self) -> None:
        self._trial.suspend()

    def cleanup(self) -> None:
        # The driver does not watch this, and a simulator that hangs here would hold the next trial.
        last_resort = threading.Timer(SECONDS_TO_CLOSE, os._exit, [1])
        last_resort.start()
        self._trial.close()
        last_resort.cancel()
        self._over.set()
        self._trial.training = None
        self._collect_garbage()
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

    def _begin(self, orders: dict[str, Any]) -> None:
        workplace.enter(orders["working_dir"], orders["import_paths"], orders.get("view"))
        config = TrainingConfig.model_validate(orders["training"])
        keeping, files = (
            CheckpointConfig(**orders["keeping"]) if "keeping" in orders else None,
            None,
        )
        if keeping and (relay := orders.get("relay")):
            files = store.Relayed(keeping.address, relay["marker"], partial(_on, relay["node"]))
        deadline, reported = orders.get("deadline"), orders.get("reported_steps", 0)
        self._trial = Trial(config, deadline, reported, keeping, files, orders.get("built", True))
        self._mismatch = versions.mismatch(versions.of_this_node(), orders.get("versions", {}))
        self._over = threading.Event()
        if config.whole_trainer:
            watched = (orders["trial"], self._over)
            threading.Thread(target=_tell_of_steps, args=watched, daemon=True).start()
        study = orders["study"].encode("ascii", "backslashreplace").decode()  # all that Ray takes
        self._tags = {"study": study, "trial": str(orders["trial"])}
        self._status = f"trial {orders['trial']} starting ({study})"

    def _publish(self, result: dict[str, Any]) -> None:
        score = "none yet" if result["score"] is None else f"{result['score']:.4g}"
        trial, study = self._tags["trial"], self._tags["study"]
        self._status = f"trial {trial} score {score} at {result['steps']:,} steps ({study})"
        print(self._status, flush=True)  # the actor's log in the dashboard
        for name, gauge in self._gauges.items():
            if result[name] is not None:
                gauge.set(result[name], self._tags)


def last_step(trial: int | str) -> float:
    """For the driver: when a user's trainer was last seen to step, in seconds since the epoch."""
    return float(internal_kv._internal_kv_get(_pulse_key(trial), namespace=PULSES) or 0)


def _tell_of_steps(trial: int | str, over: threading.Event) -> None:
    """Beside Tune, which hears nothing until a trainer's `advance` returns."""
    key, seen = _pulse_key(trial), heartbeat.steps
    with suppress(ray.exceptions.RayError, RuntimeError):  # Ray is going
        while not over.wait(SECONDS_BETWEEN_PULSES):
            if seen != (seen := heartbeat.steps):
                internal_kv._internal_kv_put(key, str(time.time()), namespace=PULSES)


def _pulse_key(trial: int | str) -> bytes:
    return f"{ray.get_runtime_context().get_job_id()} {trial}".encode()


def _on(node: str, *arguments: Any) -> Any:
    """`store.call` on that node."""
    there = NodeAffinitySchedulingStrategy(node, soft=False)
    try:
        return ray.get(_store_call.options(scheduling_strategy=there).remote(*arguments))
    except ray.exceptions.RayError as error:
        cause = getattr(error, "cause", None)
        raise (cause if isinstance(cause, OSError) else OSError(str(error))) from None


_store_call: Any = ray.remote(num_cpus=0)(store.call)
