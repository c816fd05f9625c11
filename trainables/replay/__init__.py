"""Replay as parts that combine: storage, a sampler, and the making of transitions."""

from dataclasses import dataclass
from typing import Any, Protocol

from trainables.data import Array, Batch
from trainables.replay.n_step import NStep
from trainables.replay.storage import Storage


class Sampler(Protocol):
    def draw(self, storage: Storage, size: int, progress: float) -> tuple[Array, Array]:
        """`[seed, size]` positions, and the weights that undo the bias of drawing them."""

    def rate(self, positions: Array, errors: Array) -> None:
        """Take note of the learner's absolute errors on these transitions."""

    def snapshot(self) -> dict[str, Any]: ...

    def restore(self, saved: dict[str, Any]) -> None: ...


@dataclass(frozen=True)
class Replay:
    storage: Storage
    sampler: Sampler
    returns: NStep

    def sample(self, size: int, progress: float) -> tuple[Array, Batch[Any]]:
        positions, weights = self.sampler.draw(self.storage, size, progress)
        return positions, self.returns.transitions(self.storage, positions, weights)
