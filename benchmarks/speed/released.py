"""The first release's training. Import it only with that release's code first on the path."""

from importlib import import_module
from pathlib import Path

from benchmarks.speed.cases import Case
from benchmarks.speed.own import Own


class Released(Own):
    def __init__(self, case: Case, device: str, code: Path) -> None:
        super().__init__(device)
        config, training = map(import_module, ("trainables.config", "trainables.training"))
        if not Path(training.__file__ or "").is_relative_to(code):
            raise RuntimeError(f"imported {training.__file__}, which is not in {code}")
        self.training = training.Training(config.TrainingConfig.model_validate(case.study(device)))
