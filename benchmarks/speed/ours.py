"""Our training, compiled."""

import math
from dataclasses import replace
from typing import Any

from benchmarks.speed.cases import Case
from benchmarks.speed.own import Own
from trainables.config import TrainingConfig
from trainables.training.build import Training
from trainables.training.pack.pack import Pack


def configure(case: Case, device: str) -> TrainingConfig:
    return TrainingConfig.model_validate(case.study(device))


class Ours(Own):
    def __init__(self, case: Case, device: str) -> None:
        super().__init__(device)
        self.training = Training(configure(case, device))
        if self.training.accelerator.device.type != device:
            raise RuntimeError(f"asked for {device}, got {self.training.accelerator.device}")

    def notices(self) -> list[str]:
        return list(self.training.accelerator.notices) or super().notices()


class OursPacked(Ours):
    def __init__(self, case: Case, device: str) -> None:
        super().__init__(replace(case, seeds=1), device)
        members = [self.training]
        for seed in range(1, case.seeds):
            study: dict[str, Any] = replace(case, seeds=1).study(device) | {"seed": seed}
            study["params"]["learning_rate"] *= 1 + seed / case.seeds
            members.append(Training(TrainingConfig.model_validate(study)))
        self._pack = Pack(members)

    def train(self, steps: int) -> None:
        for error in self._pack.train(self.training.steps + steps, math.inf).values():
            raise error
