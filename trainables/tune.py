"""The Ray Trainable. The only module of this package that imports Ray."""

import gc
from typing import Any

import torch
from ray import tune
from ray._raylet import setproctitle  # type: ignore[attr-defined]
from ray.util.metrics import Gauge

from trainables.config import TrainingConfig
from trainables.envs.lookup import set_import_paths
from trainables.trial import Trial

GAUGES = {
    "score": "A trial's objective",
    "last_10_average_returns": "Mean return of a trial's last 10 episodes",
    "last_100_average_returns": "Mean return of a trial's last 100 episodes",
    "steps": "Environment steps that a trial has taken",
    "steps_per_second": "A trial's environment steps a second",
}


class Worker(tune.Trainable):
    """Runs one trial after another: a reused worker starts a trial 40 times sooner than a new one.

    Its config holds `study`, `trial`, `training`, `import_paths` and `deadline`.
    """

    def setup(self, config: dict[str, Any]) -> None:
        self._gauges = {
            name: Gauge(f"tuner_{name}", text, tag_keys=("study", "trial"))
            for name, text in GAUGES.items()
        }
        self._begin(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.cleanup()
        self._begin(new_config)
        return True

    def step(self) -> dict[str, Any]:
        # Ray fixes an actor's name when it starts, but shows its process title as it changes.
        setproctitle(f"ray::{self._status}")
        message = self._trial.advance()
        result = {"message": message, "done": "end" in message}
        if report := message.get("report"):
            result |= report["metrics"] | {"steps": report["steps"]}
            self._publish(result)
        return result

    def cleanup(self) -> None:
        self._trial.close()
        self._trial.training = None
        gc.collect()  # a learner and its bound update refer to each other
        torch.cuda.empty_cache()

    def _begin(self, config: dict[str, Any]) -> None:
        set_import_paths(config["import_paths"])
        self._trial = Trial(TrainingConfig.model_validate(config["training"]), config["deadline"])
        self._tags = {"study": config["study"], "trial": str(config["trial"])}
        self._status = f"trial {config['trial']} starting ({config['study']})"

    def _publish(self, result: dict[str, Any]) -> None:
        score = "none yet" if result["score"] is None else f"{result['score']:.4g}"
        trial, study = self._tags["trial"], self._tags["study"]
        self._status = f"trial {trial} score {score} at {result['steps']:,} steps ({study})"
        print(self._status, flush=True)  # the actor's log in the dashboard
        for name, gauge in self._gauges.items():
            if result[name] is not None:
                gauge.set(result[name], self._tags)
