"""Prioritised replay, proportional variant (Schaul et al. 2016)."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from trainables.common import seeding
from trainables.common.data import Array
from trainables.replay.storage import Storage

# Each level costs a few NumPy calls, whatever its width, so the tree is wide and has many roots.
FANOUT, MAX_ROOTS = 16, 4096
MIN_ERROR = 1e-6  # so that every transition can still be drawn
MAX_ERROR = float(np.finfo(np.float32).max)


class SumTree:
    """Draws and updates leaves in O(log n). Level 0 holds the leaves, and the last the roots."""

    def __init__(self, size: int, max_roots: int = MAX_ROOTS) -> None:
        self.levels: list[Array] = []
        while not self.levels or self.levels[-1].size > max_roots:
            size = -(-size // FANOUT)
            self.levels.append(np.zeros((size, FANOUT)))

    def set(self, leaves: Array, values: Array | float) -> None:
        for level in self.levels[:-1]:
            level.put(leaves, values)
            leaves = leaves // FANOUT
            values = level.take(leaves, 0).sum(1)  # summed afresh, so that no rounding builds up
        self.levels[-1].put(leaves, values)

    def get(self, leaves: Array) -> Array:
        return self.levels[0].take(leaves)

    def find(self, shares: Array) -> Array:
        """The leaves at which the running sum passes these shares of the total."""
        children = self.levels[-1]
        ends = children.cumsum()
        # Staying below the last end, the mass never leads into an empty child.
        mass = np.minimum(shares * ends[-1], math.nextafter(ends[-1], 0))
        nodes: Array = ends.searchsorted(mass, "right")
        chosen, firsts = nodes, np.arange(0, len(shares) * FANOUT, FANOUT)
        for level in self.levels[-2::-1]:
            mass = np.maximum(mass - ends.take(chosen) + children.take(chosen), 0)
            children = level.take(nodes, 0)
            ends = children.cumsum(1)
            mass = np.minimum(mass, np.nextafter(ends[:, -1], 0))
            child = (ends > mass[:, None]).argmax(1)
            nodes, chosen = nodes * FANOUT + child, firsts + child
        return nodes


class ProportionalSampler:
    """Draws in proportion to `error ** alpha`. A new transition has the highest priority so far."""

    BYTES_PER_STEP = 9

    def __init__(self, seeds: Sequence[int], capacity: int, alpha: float, beta: float) -> None:
        self._generators = [seeding.generator(seed, "replay") for seed in seeds]
        self._trees = [SumTree(capacity) for _ in seeds]
        self._highest = np.ones(len(seeds))
        self._capacity, self._alpha, self._beta = capacity, alpha, beta
        self._indexed = 0

    def draw(self, storage: Storage, size: int, progress: float) -> tuple[Array, Array]:
        new, live = storage.since(self._indexed)
        self._indexed = storage.head
        beta = self._beta + (1 - self._beta) * min(progress, 1.0)
        slots, weights = [], []
        tops = self._highest[:, None] * live
        for tree, generator, top in zip(self._trees, self._generators, tops, strict=True):
            tree.set(new % self._capacity, top)
            slots.append(tree.find((np.arange(size) + generator.random(size)) / size))
            priorities = tree.get(slots[-1])
            weights.append((priorities.min() / priorities) ** beta)
        positions = storage.oldest + (np.array(slots) - storage.oldest) % self._capacity
        return positions, np.array(weights, np.float32)

    def update_priorities(self, positions: Array, errors: Array) -> None:
        # A NaN error ends the trial as diverged at its next report, and must not crash it first.
        priorities = (np.fmin(errors, MAX_ERROR, dtype=np.float64) + MIN_ERROR) ** self._alpha
        self._highest = np.maximum(self._highest, priorities.max(1))
        for tree, row, values in zip(self._trees, positions, priorities, strict=True):
            tree.set(row % self._capacity, values)

    def state_dict(self) -> dict[str, Any]:
        return {
            "generators": seeding.states(self._generators),
            "trees": [tree.levels for tree in self._trees],
            "highest": self._highest,
            "known": self._indexed,
        }

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        seeding.set_states(self._generators, saved["generators"])
        for tree, levels in zip(self._trees, saved["trees"], strict=True):
            tree.levels = levels[: len(tree.levels)]
        self._highest, self._indexed = saved["highest"], saved["known"]
