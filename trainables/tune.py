"""The Ray Trainable. The only module of this package that imports Ray."""

import gc
import os
import signal
import sys
import threading
from dataclasses import dataclass
from typing import Any

import torch
from ray import tune
from ray._raylet import setproctitle  # type: ignore[attr-defined]
from ray.util.metrics import Gauge

from trainables import workplace
from trainables.config import TrainingConfig
from trainables.trial import Keeping, Trial

SECONDS_TO_CLOSE = 60.0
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


class Worker(tune.Trainable):
    """Runs one trial after another: a reused worker starts a trial 40 times sooner than a new one.

    The `orders` in its config are those of `Conductor.next_trial`, and where the user's files are.
    """

    def setup(self, config: dict[str, Any]) -> None:
        # Ray's handler raises SystemExit within the trial, which would pass for the trial's fault.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        self._gauges = {
            name: Gauge(f"tuner_{name}", text, tag_keys=("study", "trial"))
            for name, text in GAUGES.items()
        }
        self._modules_frozen = 0
        self._begin(config["orders"].content)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.cleanup()
        self._begin(new_config["orders"].content)
        return True

    def step(self) -> dict[str, Any]:
        # Ray fixes an actor's name when it starts, but shows its process title as it changes.
        setproctitle(f"ray::{self._status}")
        message = self._trial.advance()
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
        workplace.enter(orders["working_dir"], orders["import_paths"])
        config = TrainingConfig.model_validate(orders["training"])
        keeping = Keeping(**orders["keeping"])
        self._trial = Trial(config, orders["deadline"], orders["reported_steps"], keeping)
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
