"""Trains each seed as a separate model.

Custom trainers, per-episode updates and environments limited to one copy a machine need this.
"""

import torch
from torch.nn.utils.rnn import pad_sequence

from trainables.common.messages import Metrics
from trainables.config import TrainingConfig
from trainables.training.base import BaseTraining, means
from trainables.training.build import Training
from trainables.training.group import EpisodesBySeed, Group
from trainables.training.own.training import OwnTraining


class SequentialSeeds(Group):
    def __init__(self, config: TrainingConfig) -> None:
        parts = (config.model_copy(update={"seed": s, "seeds": 1}) for s in config.seed_list)
        super().__init__(config, parts, build_for_task)

    def seed_metrics(self) -> list[Metrics]:
        return [one for member in self._members for one in member.seed_metrics()]

    def tensors(self) -> dict[str, torch.Tensor]:
        each = [member.tensors() for member in self._members]
        # Only the files of a user's trainers differ in length.
        return {name: pad_sequence([one[name][0] for one in each], True) for name in each[0]}

    def _merge_metrics(self, by_member: list[Metrics]) -> Metrics:
        return means(by_member)

    def _add_episodes(self, member: int, episodes: EpisodesBySeed) -> None:
        self._episodes[member] += episodes[0]


def build_for_task(config: TrainingConfig) -> BaseTraining | Group:
    needs_own_model = config.params.episodes_per_round or config.whole_trainer
    if config.seeds > 1 and (needs_own_model or config.first_env.copies == "one_per_machine"):
        return SequentialSeeds(config)
    return OwnTraining(config) if config.whole_trainer else Training(config)
