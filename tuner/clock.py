"""A study's time limit."""

import math
import time
from dataclasses import dataclass

TIME_IS_UP = "the study's time limit was reached"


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
