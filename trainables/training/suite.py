"""Trains one configuration on several tasks, with a model for each and a common score scale."""

import math

from torch import Tensor

from trainables.common.messages import Metrics
from trainables.common.objective import RETURNS
from trainables.config import TrainingConfig
from trainables.envs.config import TaskConfig
from trainables.training.base import BaseTraining, mean_of_all
from trainables.training.group import EpisodesBySeed, Group
from trainables.training.sequential_seeds import build_for_task

MAX_BEYOND = 0.5  # how far a squashed score can leave [0, 1]


class Suite(Group):
    def __init__(self, config: TrainingConfig) -> None:
        super().__init__(config, config.by_task(), build_for_task)
        self._tasks = config.tasks

    def seed_metrics(self) -> list[Metrics]:
        by_task = [member.seed_metrics() for member in self._members]
        return [self._mean_over_tasks(list(one)) for one in zip(*by_task, strict=True)]

    def tensors(self) -> dict[str, Tensor]:
        return {
            f"task_{task}.{name}": tensor
            for task, member in enumerate(self._members)
            for name, tensor in member.tensors().items()
        }

    def _merge_metrics(self, by_member: list[Metrics]) -> Metrics:
        return self._mean_over_tasks(by_member) | {
            f"task_{task}_{name}": value
            for task, one in enumerate(by_member)
            for name, value in one.items()
            if name == "score" or _is_per_action(name)
        }

    def _add_episodes(self, member: int, episodes: EpisodesBySeed) -> None:
        for merged, one in zip(self._episodes, episodes, strict=True):
            merged += [(*episode, member) for episode in one]

    def _mean_over_tasks(self, by_task: list[Metrics]) -> Metrics:
        """Means over the tasks, with returns put on each task's scale from 0 to 1."""

        def scaled(name: str, value: float | None, task: TaskConfig) -> float | None:
            return normalised(value, task) if value is not None and name in RETURNS else value

        pairs = list(zip(by_task, self._tasks, strict=True))
        return {
            name: mean_of_all([scaled(name, one[name], task) for one, task in pairs])
            for name in by_task[0]
            if not _is_per_action(name)
        }


def normalised(value: float, task: TaskConfig) -> float:
    """Puts a return on the task's scale from 0 to 1.

    A guessed range may be far too narrow, and its task would then outweigh all others. So returns
    beyond such a range are squashed, which keeps their order.
    """
    low, high = task.score_range or (0.0, 1.0)
    share = (value - low) / (high - low)
    if not task.squash_score:
        return share
    within = min(max(share, 0.0), 1.0)
    beyond = math.log1p(abs(share - within))
    return within + math.copysign(MAX_BEYOND * beyond / (MAX_BEYOND + beyond), share)


def build_training(config: TrainingConfig) -> BaseTraining | Group:
    return Suite(config) if config.tasks else build_for_task(config)


def _is_per_action(metric: str) -> bool:
    return metric.startswith("q_")
