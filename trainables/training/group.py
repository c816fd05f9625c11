"""Several trainings that serve as one. They take turns, from report to report."""

import math
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from statistics import harmonic_mean
from typing import Any

from torch import Tensor

from trainables.accel.accelerate import Accelerator
from trainables.common.messages import Metrics
from trainables.common.weights import weights_file
from trainables.config import TrainingConfig
from trainables.replay.storage import Storage
from trainables.training.base import BaseTraining, EvaluationFailed, Report

Episodes = list[list[tuple[Any, ...]]]


class Group:
    def __init__(
        self,
        config: TrainingConfig,
        parts: Iterable[TrainingConfig],
        build: Callable[[TrainingConfig], "BaseTraining | Group"],
    ) -> None:
        self.config = config
        with ExitStack() as built:  # closes those before one that cannot be built
            self._members = [built.enter_context(closing(build(part))) for part in parts]
            self._built = built.pop_all()
        self._latest: dict[int, Metrics] = {}
        self._turn = 0
        self._failure: EvaluationFailed | None = None
        self._episodes: Episodes = [[] for _ in range(config.seeds)]
        self.accelerators: list[Accelerator] = [a for m in self._members for a in m.accelerators]

    def seed_metrics(self) -> list[Metrics]:
        raise NotImplementedError

    def tensors(self) -> dict[str, Tensor]:
        raise NotImplementedError

    def _merged(self, by_member: list[Metrics]) -> Metrics:
        raise NotImplementedError

    def _note(self, member: int, episodes: Episodes) -> None:
        """Adds a member's new episodes to `_episodes`."""
        raise NotImplementedError

    @property
    def seconds(self) -> float:
        return sum(member.seconds for member in self._members)

    @property
    def done(self) -> bool:
        return all(member.done for member in self._members)

    @property
    def steps(self) -> int:
        return min(member.steps for member in self._members)

    @property
    def storages(self) -> list[Storage]:
        return [storage for member in self._members for storage in member.storages]

    @property
    def settled(self) -> bool:
        return all(member.settled for member in self._members)

    def advance(self, deadline: float = math.inf) -> Report:
        report = self.work(math.inf, deadline)
        assert report is not None
        return report

    def work(self, pause: float, deadline: float = math.inf) -> Report | None:
        for turn in range(self._turn, len(self._members)):
            self._turn, member = turn, self._members[turn]
            if not member.done:
                try:
                    report = member.work(pause, deadline)
                except EvaluationFailed as failure:
                    if member.steps < self.config.steps:
                        raise
                    self._failure = failure  # the others finish first, for their weights
                    continue
                if report is None:
                    return None
                self._latest[turn] = report.metrics
                self._note(turn, report.episodes)
        if failed := self._failure:
            self._failure, self._turn = None, 0
            raise failed
        episodes, self._episodes, self._turn = self._episodes, [[] for _ in self._episodes], 0
        in_order = [sorted(own, key=lambda episode: episode[0]) for own in episodes]
        return Report(self.steps, self._metrics(), self.seed_metrics(), in_order, self.settled)

    def conclude(self, pause: float) -> Metrics | None:
        for turn, member in enumerate(self._members):
            if (evaluated := member.conclude(pause)) is None:
                return None
            self._latest[turn] = self._latest[turn] | evaluated
        return self._metrics()

    def _metrics(self) -> Metrics:
        latest = [own for _, own in sorted(self._latest.items())]
        metrics = self._merged(latest)
        rates = [own["steps_per_second"] or 0 for own in latest]
        metrics["steps_per_second"] = harmonic_mean(rates) / len(rates)
        metrics["score"] = metrics[self.config.objective]
        return metrics

    def state_dict(self) -> dict[str, Any]:
        return {
            "members": [member.state_dict() for member in self._members],
            "latest": [self._latest.get(turn) for turn in range(len(self._members))],
            "turn": 0 if self._failure else self._turn,
            "episodes": self._episodes,
        }

    def load_state_dict(self, saved: dict[str, Any]) -> int:
        self._latest = {turn: own for turn, own in enumerate(saved["latest"]) if own}
        self._turn = saved["turn"]
        self._episodes = [[tuple(episode) for episode in own] for own in saved["episodes"]]
        pairs = zip(self._members, saved["members"], strict=True)
        return sum(member.load_state_dict(own) for member, own in pairs)

    def about(self) -> dict[str, Any]:
        return self._members[0].about()

    def weights(self) -> bytes:
        return weights_file(self.tensors(), self.about())

    def close(self) -> None:
        self._built.close()
