"""The task that a table defines: any point's truth, quality, runs and seconds."""

import hashlib
import math
from collections.abc import Mapping
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from benchmarks.landscapes.table import Table, read_table
from trainables.common.data import Array

Point = Mapping[str, float]
NEIGHBOURS, BINS, MIN_WEIGHT = 5, 5, 0.01
UNTIMED_SECONDS = 30.0
SYNTHETIC_SECONDS, SYNTHETIC_SPAN = 5.0, 30.0  # for the smallest batch, and the largest's multiple


class Interpolation:
    """Extends one value for each configuration to the whole space, by its nearest neighbours."""

    def __init__(self, places: Array, values: Array) -> None:
        self._places, self._values = places, values
        self.weights = np.array([MIN_WEIGHT + _explained(key, values) for key in places.T])
        self.neighbours = lru_cache(maxsize=2048)(self._neighbours)

    def __call__(self, place: tuple[float, ...]) -> float:
        nearest, shares = self.neighbours(place)
        return float(shares @ self._values[nearest])

    def _neighbours(self, place: tuple[float, ...]) -> tuple[Array, Array]:
        """Their rows, and shares that sum to 1."""
        distances = (self._places - place) ** 2 @ self.weights
        order = distances.argsort(kind="stable")
        nearest = order[:NEIGHBOURS]
        leads = distances[order[NEIGHBOURS]] - distances[nearest]
        return nearest, leads / leads.sum() if leads.any() else np.full(NEIGHBOURS, 1 / NEIGHBOURS)


class Landscape:
    def __init__(self, table: Table, synthetic_cost: bool = False) -> None:
        """`synthetic_cost` makes up seconds for a table that has none, from its batch size."""
        if len(table.places) <= NEIGHBOURS:
            raise ValueError(f"a table needs more than {NEIGHBOURS} configurations")
        self.keys, self.switches = table.keys, table.switches
        self.evaluations: int = table.curves.shape[2]
        self._means = table.curves.mean(1)
        self._noise = table.curves - self._means[:, None]
        self._range = table.curves.min(), table.curves.max()
        self._truth = Interpolation(table.places, self._means[:, -1])
        truths = [self._truth(tuple(place)) for place in table.places]
        self._median, self._best = float(np.median(truths)), max(truths)
        self._log_seconds, self.synthetic_key = None, None
        if table.seconds is not None:
            self._log_seconds = Interpolation(table.places, np.log(table.seconds))
        elif synthetic_cost:
            self.synthetic_key = next((key for key in self.keys if "batch_size" in key), None)
            if self.synthetic_key is None:
                raise ValueError("a synthetic cost needs a key with batch_size in its name")
        points = (dict(zip(self.keys, place, strict=True)) for place in table.places)
        self.mean_seconds = float(np.mean([self.seconds(point) for point in points]))
        """Of a full run, over the table's configurations."""

    def truth(self, point: Point) -> float:
        return self._truth(self._place(point))

    def quality(self, point: Point) -> float:
        if math.isclose(self._median, self._best):
            raise ValueError("the table's best is no better than its median, so it has no scale")
        return (self.truth(point) - self._median) / (self._best - self._median)

    def run(self, point: Point, seed: int) -> list[float]:
        """In single precision, so that the mean of a repeated value is exactly that value."""
        nearest, shares = self._truth.neighbours(place := self._place(point))
        digest = hashlib.sha256(repr((place, int(seed))).encode()).digest()
        neighbour, real_seed = (int.from_bytes(digest[at : at + 6]) for at in (0, 6))
        drawn = nearest[shares.cumsum()[:-1].searchsorted(neighbour / 2**48, "right")]
        curve = shares @ self._means[nearest] + self._noise[drawn, real_seed % self._noise.shape[1]]
        values: list[float] = curve.clip(*self._range).astype(np.float32).tolist()
        return values

    def seconds(self, point: Point) -> float:
        """Of a full run. Without costs, all are equal."""
        if self._log_seconds:
            return float(np.exp(self._log_seconds(self._place(point))))
        if self.synthetic_key:
            return float(SYNTHETIC_SECONDS * SYNTHETIC_SPAN ** point[self.synthetic_key])
        return UNTIMED_SECONDS

    def _place(self, point: Point) -> tuple[float, ...]:
        return tuple([float(point[key]) for key in self.keys])


@cache
def load_landscape(path: Path, synthetic_cost: bool = False) -> Landscape:
    return Landscape(read_table(path), synthetic_cost)


def _explained(places: Array, values: Array) -> float:
    """The share of the variance of `values` that lies between equal bins of `places`."""
    bins = np.minimum(places * BINS, BINS - 1).astype(int)
    means = np.bincount(bins, values) / np.maximum(np.bincount(bins), 1)
    return float(means[bins].var() / values.var()) if values.var() else 0.0
