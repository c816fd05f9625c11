"""Tells a hung trial by its silence. One that works sends a message every second or so."""

import time
from dataclasses import dataclass

from tuner.results.trial_record import Key

MIN_SECONDS = 60.0
TIMES_THE_LONGEST = 20
TIMES_WHEN_SLOW = 30  # for building, loading and saving, whose time nothing foretells
MOST_SECONDS_A_LOOK = 2.0  # the rest of a longer gap is the driver's own absence, as after Ctrl-Z


@dataclass
class Silence:
    slow: bool
    seconds: float = 0.0


class Watchdog:
    def __init__(self, timeout: float | None) -> None:
        """Without a `timeout`, it is far longer than any silence that has ended by itself."""
        self._timeout, self._longest = timeout, 0.0
        self._silences: dict[Key, Silence] = {}
        self._looked = time.monotonic()

    def heard(self, key: Key, slow_next: bool) -> None:
        if silence := self._silences.get(key):
            self._longest = max(self._longest, silence.seconds)
        self._silences[key] = Silence(slow_next)

    def forget(self, key: Key) -> None:
        self._silences.pop(key, None)

    def hung(self) -> dict[Key, float]:
        """With how long each has been silent. To be asked often."""
        before, self._looked = self._looked, time.monotonic()
        for silence in self._silences.values():
            silence.seconds += min(self._looked - before, MOST_SECONDS_A_LOOK)
        usual = self._timeout or max(MIN_SECONDS, TIMES_THE_LONGEST * self._longest)
        slow = max(usual, TIMES_WHEN_SLOW * (self._timeout or MIN_SECONDS))
        return {
            key: silence.seconds
            for key, silence in self._silences.items()
            if silence.seconds > (slow if silence.slow else usual)
        }
