"""A study's time limit."""

import math
import time
from dataclasses import dataclass

MIN_STEP_TIMEOUT = 60.0
TIMES_WHEN_SLOW = 30  # times the usual timeout, for building, loading and saving


@dataclass(frozen=True)
class Clock:
    started: float
    """In seconds since the epoch, which every node of a cluster agrees on."""
    limit: float = math.inf

    @property
    def deadline(self) -> float | None:
        return None if self.limit == math.inf else self.started + self.limit

    def left(self) -> float:
        return self.started + self.limit - time.time()
