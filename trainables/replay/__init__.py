"""A replay buffer is three parts: storage, a sampler, and a reader that makes transitions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from trainables.common.data import AnyBatch, Array, Lookup
from trainables.replay.hindsight import Hindsight
from trainables.replay.n_step import NStep
from trainables.replay.proportional import ProportionalSampler
from trainables.replay.rank import RankSampler
from trainables.replay.storage import Storage
from trainables.replay.uniform import UniformSampler
from trainables.replay.windows import Windows

PRIORITISED: dict[str, type[ProportionalSampler | RankSampler]] = {
    "proportional": ProportionalSampler,
    "rank": RankSampler,
}
Sampler = UniformSampler | ProportionalSampler | RankSampler
"""Its `draw` returns `[seed, size]` positions, and their importance-sampling weights."""
Reader = NStep | Windows | Hindsight


@dataclass(frozen=True)
class Replay:
    storage: Storage
    sampler: Sampler
    reader: Reader

    def sample(self, size: int, progress: float) -> tuple[Array, AnyBatch[Any]]:
        positions, weights = self.sampler.draw(self.storage, size, progress)
        return positions, self.reader.transitions(self.storage, positions, weights)

    def lookups(self) -> Callable[[int], Lookup] | None:
        """A quicker `sample` for compiled updates on a CPU, where the samples are plain."""
        storage, sampler, reader = self.storage, self.sampler, self.reader
        read = reader.compilable(storage) if isinstance(reader, NStep) else None
        if read is None or not isinstance(sampler, UniformSampler):
            return None
        return lambda size: Lookup(storage.rows(sampler.draw(storage, size, 0.0)[0]), read)

    def state_dict(self) -> dict[str, Any]:
        """Leaves out the transitions, which a checkpoint writes incrementally."""
        state = {"sampler": self.sampler.state_dict(), "storage": self.storage.state_dict()}
        if isinstance(self.reader, Hindsight):
            state["hindsight"] = self.reader.draws.state_dict()
        return state

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self.sampler.load_state_dict(saved["sampler"])
        self.storage.load_state_dict(saved["storage"])
        if isinstance(self.reader, Hindsight):
            self.reader.draws.load_state_dict(saved["hindsight"])
