"""Detects a hung run by its silence. A healthy one answers about once a second."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from trainables.common.messages import Heartbeat, RunId
from tuner.core.clock import MIN_STEP_TIMEOUT, TIMES_WHEN_SLOW

TIMES_THE_LONGEST = 20
TIMES_AFTER_A_HANG = 4
MAX_HANGS = 3
MAX_SECONDS_PER_POLL = 2.0  # the rest of a longer gap is the driver's own absence, as after Ctrl-Z


@dataclass
class Silence:
    slow: bool
    seconds: float = 0.0


class Watchdog:
    def __init__(self, timeout: float | None) -> None:
        """The default `timeout` is far longer than any silence that has ended by itself."""
        self._timeout, self._longest = timeout, 0.0
        self._silences: dict[RunId, Silence] = {}
        self.watched = self._silences.keys()
        """The runs that a worker has started."""
        self._hangs = Counter[RunId]()
        self._polled = time.monotonic()

    def heard(self, run: RunId, heartbeat: Heartbeat | None = None) -> None:
        if silence := self._silences.get(run):
            self._longest = max(self._longest, silence.seconds)
        slow = heartbeat and (heartbeat.slow or (heartbeat.own_trainer and not self._timeout))
        self._silences[run] = Silence(bool(slow))

    def forget(self, run: RunId) -> None:
        self._silences.pop(run, None)

    def seconds_silent(self, run: RunId) -> float:
        return self._silences[run].seconds

    def may_retry(self, run: RunId) -> bool:
        """Counts a hang. A default timeout is only a guess, so the run gets a longer one."""
        self._hangs[run] += 1
        return self._timeout is None and self._hangs[run] < MAX_HANGS

    def hung(self, last_step: Callable[[RunId], float] = lambda _: 0.0) -> list[RunId]:
        """Call it often. `last_step` gives the time at which a user's trainer last stepped."""
        before, self._polled = self._polled, time.monotonic()
        hung = []
        for run, silence in self._silences.items():
            silence.seconds += min(self._polled - before, MAX_SECONDS_PER_POLL)
            if silence.seconds > (allowed := self._allowed(run, silence.slow)):
                silence.seconds = min(silence.seconds, time.time() - last_step(run))
                if silence.seconds > allowed:
                    hung.append(run)
        return hung

    def _allowed(self, run: RunId, slow: bool) -> float:
        guess = max(MIN_STEP_TIMEOUT, TIMES_THE_LONGEST * self._longest)
        usual = self._timeout or guess * TIMES_AFTER_A_HANG ** min(self._hangs[run], MAX_HANGS)
        return max(usual, TIMES_WHEN_SLOW * (self._timeout or MIN_STEP_TIMEOUT)) if slow else usual
