"""One configuration on several tasks, each with its own model, scored on a common scale."""

import math
from contextlib import ExitStack, closing
from operator import itemgetter
from statistics import harmonic_mean
from typing import Any

from trainables.config import TrainingConfig
from trainables.replay.storage import Storage
from trainables.training import Metrics, Report, Training, mean_of_all, weights_file

NOT_RETURNS = ("success_rate", "loss", "mean_max_q", "steps_per_second")


class Suite:
    """Serves as a `Training`. The tasks take turns, from report to report."""

    def __init__(self, config: TrainingConfig) -> None:
        self.config = config
        with ExitStack() as built:  # closes those before a task that cannot be built
            self._trainings = [built.enter_context(closing(Training(c))) for c in config.by_task()]
            self._built = built.pop_all()
        self._ranges = [task.score_range or (0.0, 1.0) for task in config.tasks]
        self._latest: dict[int, Metrics] = {}
        self._turn = 0
        self._episodes: list[list[tuple[Any, ...]]] = [[] for _ in range(config.seeds)]
        self.accelerators = [training.accelerator for training in self._trainings]

    @property
    def seconds(self) -> float:
        return sum(training.seconds for training in self._trainings)

    @property
    def done(self) -> bool:
        return all(training.done for training in self._trainings)

    @property
    def steps(self) -> int:
        return min(training.steps for training in self._trainings)

    @property
    def storages(self) -> list[Storage]:
        return [storage for training in self._trainings for storage in training.storages]

    def advance(self, deadline: float = math.inf) -> Report:
        report = self.work(math.inf, deadline)
        assert report is not None
        return report

    def work(self, pause: float, deadline: float = math.inf) -> Report | None:
        for task in range(self._turn, len(self._trainings)):
            self._turn, training = task, self._trainings[task]
            if not training.done:
                if (report := training.work(pause, deadline)) is None:
                    return None
                self._latest[task] = report.metrics
                for merged, own in zip(self._episodes, report.episodes, strict=True):
                    merged += [(*episode, task) for episode in own]
        episodes, self._episodes, self._turn = self._episodes, [[] for _ in self._episodes], 0
        latest = list(self._latest.values())
        metrics = self._combined(latest)
        rates = [own["steps_per_second"] or 0 for own in latest]
        metrics["steps_per_second"] = harmonic_mean(rates) / len(rates)
        metrics["score"] = metrics[self.config.objective]
        metrics |= {f"task_{task}_score": own["score"] for task, own in enumerate(latest)}
        return Report(self.steps, metrics, [sorted(own, key=itemgetter(0)) for own in episodes])

    def snapshot(self) -> dict[str, Any]:
        return {
            "tasks": [training.snapshot() for training in self._trainings],
            "latest": list(self._latest.values()),
            "turn": self._turn,
            "episodes": self._episodes,
        }

    def restore(self, saved: dict[str, Any]) -> int:
        self._latest, self._turn = dict(enumerate(saved["latest"])), saved["turn"]
        self._episodes = [[tuple(episode) for episode in own] for own in saved["episodes"]]
        pairs = zip(self._trainings, saved["tasks"], strict=True)
        return sum(training.restore(own) for training, own in pairs)

    def seed_metrics(self) -> list[Metrics]:
        by_task = [training.seed_metrics() for training in self._trainings]
        return [self._combined(list(own)) for own in zip(*by_task, strict=True)]

    def weights(self) -> bytes:
        return weights_file(
            {
                f"task_{task}.{name}": tensor
                for task, training in enumerate(self._trainings)
                for name, tensor in training.learner.weights().items()
            }
        )

    def close(self) -> None:
        self._built.close()

    def _combined(self, by_task: list[Metrics]) -> Metrics:
        """Means over the tasks, with returns put on each task's scale from 0 to 1."""

        def scaled(name: str, value: float | None, low: float, high: float) -> float | None:
            return value if value is None or name in NOT_RETURNS else (value - low) / (high - low)

        pairs = list(zip(by_task, self._ranges, strict=True))
        return {
            name: mean_of_all([scaled(name, own[name], *ends) for own, ends in pairs])
            for name in by_task[0]
        }
