"""Replay as parts that combine: storage, a sampler, and the making of transitions."""

from dataclasses import dataclass

from trainables.data import Array, Batch
from trainables.replay.n_step import NStep
from trainables.replay.storage import Storage
from trainables.replay.uniform import UniformSampler


@dataclass(frozen=True)
class Replay:
    storage: Storage
    sampler: UniformSampler
    returns: NStep

    def sample(self, size: int) -> Batch[Array]:
        return self.returns.transitions(self.storage, self.sampler.positions(self.storage, size))
