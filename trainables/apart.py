"""Seeds that update when their own episodes end, and so cannot be one batched model."""

import torch

from trainables.config import TrainingConfig
from trainables.group import Episodes, Group
from trainables.training import Metrics, Training, mean_of_all


class Apart(Group):
    def __init__(self, config: TrainingConfig) -> None:
        alone = (config.model_copy(update={"seed": s, "seeds": 1}) for s in config.seed_list)
        super().__init__(config, alone, Training)

    def seed_metrics(self) -> list[Metrics]:
        return [own for member in self._members for own in member.seed_metrics()]

    def tensors(self) -> dict[str, torch.Tensor]:
        each = [member.tensors() for member in self._members]
        return {name: torch.cat([own[name] for own in each]) for name in each[0]}

    def _merged(self, by_member: list[Metrics]) -> Metrics:
        return {name: mean_of_all([own[name] for own in by_member]) for name in by_member[0]}

    def _note(self, member: int, episodes: Episodes) -> None:
        self._episodes[member] += episodes[0]


def of_one_task(config: TrainingConfig) -> Training | Group:
    return (
        Apart(config) if config.seeds > 1 and config.params.episodes_a_round else Training(config)
    )
