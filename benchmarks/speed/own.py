"""What our training and the first release's share. It imports neither, so both can use it."""

from typing import Any

from benchmarks.speed.contender import Contender, Progress


class Own(Contender):
    training: Any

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

    def params(self) -> Any:
        return self.training.about()["params"]

    def notices(self) -> list[str]:
        return [] if self.training.accelerator.compiling else ["Ran uncompiled."]
