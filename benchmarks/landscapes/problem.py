"""What every search is given, and what it hands back."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.landscapes.landscape import Landscape, Point, load_landscape


@dataclass(frozen=True)
class Problem:
    table: Path
    runs: int
    """The budget, in full runs."""
    seed: int
    timed: bool = False
    """Whether the budget is the seconds of that many average runs, and not their steps."""

    @property
    def landscape(self) -> Landscape:
        return load_landscape(self.table, self.timed)

    def cost(self, point: Point) -> float:
        """What a full run takes of the budget."""
        return self.landscape.seconds(point) / self.landscape.mean_seconds if self.timed else 1.0


@dataclass(frozen=True)
class Answer:
    winner: Point
    trials: int
    spent: float
    """In the unit of `Problem.runs`."""
    details: dict[str, Any] = field(default_factory=dict)
