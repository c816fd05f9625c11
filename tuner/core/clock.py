"""A study's time limit."""

import math
import time
from dataclasses import dataclass

MIN_STEP_TIMEOUT = 60.0
TIMES_WHEN_SLOW = 30  # times the usual timeout, for building, loading and saving
SHARE_TO_END, MAX_SHARE_TO_END, MAX_SECONDS_TO_END = 0.03, 0.1, 10.0


@dataclass
class Clock:
    started: float
    """In seconds since the epoch, which every node of a cluster agrees on."""
    limit: float = math.inf
    """`edit` may change it."""
    seconds_to_stop: float = 0.0
    """That the executor needs."""

    @property
    def deadline(self) -> float | None:
        return None if self.limit == math.inf else self._end

    def left(self) -> float:
        return self._end - time.time()

    @property
    def _end(self) -> float:
        """Training ends a little early, so that the command ends within the limit."""
        wanted = max(SHARE_TO_END * self.limit, self.seconds_to_stop)
        early = min(wanted, MAX_SHARE_TO_END * self.limit, MAX_SECONDS_TO_END)
        return self.started + self.limit - early
