"""Presents several trainings as one. Each trains up to its next report in turn."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from statistics import harmonic_mean
from typing import Any

from trainables.accel.accelerate import Accelerator
from trainables.common.messages import Metrics
from trainables.config import TrainingConfig
from trainables.replay.storage import Storage
from trainables.training.base import BaseTraining, EvaluationFailed, TrainingOrGroup, TrainingReport

EpisodesBySeed = list[list[tuple[Any, ...]]]


class Group(TrainingOrGroup):
    def __init__(
        self,
        config: TrainingConfig,
        parts: Iterable[TrainingConfig],
        build: Callable[[TrainingConfig], "BaseTraining | Group"],
    ) -> None:
        self.config = config
        with ExitStack() as built:  # if a member cannot be built, closes the earlier ones
            self._members = [built.enter_context(closing(build(part))) for part in parts]
            self._built = built.pop_all()
        self._latest: dict[int, Metrics] = {}
        self._turn = 0
        self._failure: EvaluationFailed | None = None
        self._episodes: EpisodesBySeed = [[] for _ in range(config.seeds)]
        self.accelerators: list[Accelerator] = [a for m in self._members for a in m.accelerators]
        self.storages: list[Storage] = [s for member in self._members for s in member.storages]

    @abstractmethod
    def _merge_metrics(self, by_member: list[Metrics]) -> Metrics: ...

    @abstractmethod
    def _add_episodes(self, member: int, episodes: EpisodesBySeed) -> None: ...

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
    def settled(self) -> bool:
        return all(member.settled for member in self._members)

    def work(self, pause: float, deadline: float = math.inf) -> TrainingReport | None:
        for turn in range(self._turn, len(self._members)):
            self._turn, member = turn, self._members[turn]
            if not member.done:
                try:
                    report = member.work(pause, deadline)
                except EvaluationFailed as failure:
                    if member.steps < self.config.steps:
                        raise
                    self._failure = failure  # raised after the others finish, to keep their weights
                    continue
                if report is None:
                    return None
                self._latest[turn] = report.metrics
                self._add_episodes(turn, report.episodes)
        if failed := self._failure:
            self._failure, self._turn = None, 0
            raise failed
        episodes, self._episodes, self._turn = self._episodes, [[] for _ in self._episodes], 0
        in_order = [sorted(one, key=lambda episode: episode[0]) for one in episodes]
        return TrainingReport(self.steps, self._metrics(), in_order, self.settled)

    def conclude(self, pause: float) -> Metrics | None:
        for turn, member in enumerate(self._members):
            if (evaluated := member.conclude(pause)) is None:
                return None
            self._latest[turn] = self._latest[turn] | evaluated
        return self._metrics()

    def _metrics(self) -> Metrics:
        latest = [one for _, one in sorted(self._latest.items())]
        metrics = self._merge_metrics(latest)
        rates = [one["steps_per_second"] or 0 for one in latest]
        metrics["steps_per_second"] = harmonic_mean(rates) / len(rates)
        metrics["score"] = metrics.get(self.config.scoring.metric)
        return metrics

    def state_dict(self) -> dict[str, Any]:
        return {
            "members": [member.state_dict() for member in self._members],
            "latest": [self._latest.get(turn) for turn in range(len(self._members))],
            "turn": 0 if self._failure else self._turn,
            "episodes": self._episodes,
        }

    def load_state_dict(self, saved: dict[str, Any]) -> int:
        self._latest = {turn: one for turn, one in enumerate(saved["latest"]) if one}
        self._turn = saved["turn"]
        self._episodes = [[tuple(episode) for episode in one] for one in saved["episodes"]]
        pairs = zip(self._members, saved["members"], strict=True)
        return sum(member.load_state_dict(one) for member, one in pairs)

    def about(self) -> dict[str, Any]:
        return self._members[0].about()

    def close(self) -> None:
        self._built.close()
