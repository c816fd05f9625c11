"""Our training, compiled."""

from typing import Any

from benchmarks.speed.cases import CRITICS, NOISE_STD, Case
from benchmarks.speed.contender import Contender, Progress
from trainables.config import TrainingConfig
from trainables.training.build import Training

NEVER_REACHED = 100_000_000


def configure(case: Case, device: str) -> TrainingConfig:
    params = case.hyperparameters()
    params |= {"net_arch": list(case.net_arch), "activation_fn": case.activation}
    if case.algorithm in ("td3", "sac"):
        params["n_critics"] = CRITICS
    if case.algorithm == "td3":
        params["noise_std"] = NOISE_STD
    settings: dict[str, Any] = {
        "algorithm": case.algorithm,
        "env": {"id": case.env, "n_envs": 1},
        "steps": NEVER_REACHED,
        "seeds": case.seeds,
        "compile": True,
        "resources": {"cpu": 1, "gpu": int(device == "cuda")},
        "params": params,
    }
    return TrainingConfig.model_validate(settings)


class Ours(Contender):
    def __init__(self, case: Case, device: str) -> None:
        super().__init__(device)
        self.training = Training(configure(case, device))
        if self.training.accelerator.device.type != device:
            raise RuntimeError(f"asked for {device}, got {self.training.accelerator.device}")

    def train(self, steps: int) -> None:
        training = self.training
        until = training.steps + steps
        with training.accelerator.active():
            while training.steps < until:
                training.loop.step()

    def progress(self) -> Progress:
        training = self.training
        return Progress(
            training.steps, training.learner.updates, training.accelerator.compile_seconds
        )

    def notices(self) -> list[str]:
        accelerator = self.training.accelerator
        return list(accelerator.notices) or ([] if accelerator.compiling else ["Ran uncompiled."])
