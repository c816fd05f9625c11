"""Tells a hung trial by its silence. One that works sends a message every second or so."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tuner.core.clock import MIN_STEP_TIMEOUT, TIMES_WHEN_SLOW
from tuner.results.trial_record import Key

TIMES_THE_LONGEST = 20
TIMES_AFTER_A_HANG = 4
MAX_HANGS = 3
MAX_SECONDS_A_LOOK = 2.0  # the rest of a longer gap is the driver's own absence, as after Ctrl-Z


@dataclass
class Silence:
    slow: bool
    seconds: float = 0.0


class Watchdog:
    def __init__(self, timeout: float | None) -> None:
        """Without a `timeout`, it is far longer than any silence that has ended by itself."""
        self._timeout, self._longest = timeout, 0.0
        self._silences: dict[Key, Silence] = {}
        self._hangs = Counter[Key]()
        self._looked = time.monotonic()

    def heard(self, key: Key, message: dict[str, Any]) -> None:
        if silence := self._silences.get(key):
            self._longest = max(self._longest, silence.seconds)
        self._silences[key] = Silence(
            "slow" in message or ("long" in message and not self._timeout)
        )

    def forget(self, key: Key) -> None:
        self._silences.pop(key, None)

    def has_another_try(self, key: Key) -> bool:
        """Of one that has just hung. A wait that the user did not set was only a guess."""
        self._hangs[key] += 1
        return self._timeout is None and self._hangs[key] < MAX_HANGS

    def hung(self, last_step: Callable[[Key], float] = lambda _: 0.0) -> dict[Key, float]:
        """With how long each has been silent. To be asked often.

        `last_step` is the time at which a trainer was last seen to step within one long call.
        """
        before, self._looked = self._looked, time.monotonic()
        hung: dict[Key, float] = {}
        for key, silence in self._silences.items():
            silence.seconds += min(self._looked - before, MAX_SECONDS_A_LOOK)
            if silence.seconds > (allowed := self._allowed(key, silence.slow)):
                silence.seconds = min(silence.seconds, time.time() - last_step(key))
                hung |= {key: silence.seconds} if silence.seconds > allowed else {}
        return hung

    def _allowed(self, key: Key, slow: bool) -> float:
        guess = max(MIN_STEP_TIMEOUT, TIMES_THE_LONGEST * self._longest)
        usual = self._timeout or guess * TIMES_AFTER_A_HANG ** min(self._hangs[key], MAX_HANGS)
        return max(usual, TIMES_WHEN_SLOW * (self._timeout or MIN_STEP_TIMEOUT)) if slow else usual
