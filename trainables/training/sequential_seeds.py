"""Seeds that cannot be one model.

They update when their episodes end, are a user's trainers, or share the machine's only copy.
"""

import torch
from torch.nn.utils.rnn import pad_sequence

from trainables.common.messages import Metrics
from trainables.config import TrainingConfig
from trainables.training.base import BaseTraining, means
from trainables.training.build import Training
from trainables.training.group import Episodes, Group
from trainables.training.own.training import OwnTraining


class SequentialSeeds(Group):
    def __init__(self, config: TrainingConfig) -> None:
        alone = (config.model_copy(update={"seed": s, "seeds": 1}) for s in config.seed_list)
        super().__init__(config, alone, of_one_task)

    def seed_metrics(self) -> list[Metrics]:
        return [own for member in self._members for own in member.seed_metrics()]

    def tensors(self) -> dict[str, torch.Tensor]:
        each = [member.tensors() for member in self._members]
        # Only the files of a user's trainers differ in length.
        return {name: pad_sequence([own[name][0] for own in each], True) for name in each[0]}

    def _merged(self, by_member: list[Metrics]) -> Metrics:
        return means(by_member)

    def _note(self, member: int, episodes: Episodes) -> None:
        self._episodes[member] += episodes[0]


def of_one_task(config: TrainingConfig) -> BaseTraining | Group:
    take_turns = config.first_env.copies == "one_per_machine"
    if config.seeds > 1 and (config.params.episodes_a_round or config.whole_trainer or take_turns):
        return SequentialSeeds(config)
    return OwnTraining(config) if config.whole_trainer else Training(config)
