"""The first release's training. Import it only with that release's code first on the path."""

from importlib import import_module
from pathlib import Path
from typing import Any

from benchmarks.speed.cases import Case
from benchmarks.speed.contender import Contender, Progress


class Released(Contender):
    def __init__(self, case: Case, device: str, code: Path) -> None:
        super().__init__(device)
        config, training = map(import_module, ("trainables.config", "trainables.training"))
        if not Path(training.__file__ or "").is_relative_to(code):
            raise RuntimeError(f"imported {training.__file__}, which is not in {code}")
        self._training = training.Training(config.TrainingConfig.model_validate(case.study(device)))

    def train(self, steps: int) -> None:
        training = self._training
        until = training.steps + steps
        with training.accelerator.active():
            while training.steps < until:
                training.loop.step()

    def progress(self) -> Progress:
        training = self._training
        return Progress(
            training.steps, training.learner.updates, training.accelerator.compile_seconds
        )

    def params(self) -> Any:
        return self._training.about()["params"]

    def notices(self) -> list[str]:
        return [] if self._training.accelerator.compiling else ["Ran uncompiled."]
