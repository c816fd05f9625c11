"""Keeps trials in order as they report, since a running search asks for the best at every rung."""

from bisect import bisect_left
from collections.abc import Callable
from typing import Any

from tuner.results.trial_record import TrialRecord


class Leaderboard:
    def __init__(self) -> None:
        self._changed: dict[int, TrialRecord] = {}
        self._key_of: dict[int, tuple[Any, ...]] = {}
        self._keys: list[tuple[Any, ...]] = []
        self._worst_first: list[TrialRecord] = []

    def note_change(self, trial: TrialRecord) -> None:
        self._changed[trial.id] = trial

    def best_first(self, sort_key: Callable[[TrialRecord], tuple[Any, ...]]) -> list[TrialRecord]:
        """The trials that can win. Of two that tie, the older is first."""
        for number, trial in self._changed.items():
            if old := self._key_of.pop(number, None):
                place = bisect_left(self._keys, old)
                del self._keys[place], self._worst_first[place]
            if trial.can_win:
                key = self._key_of[number] = (*sort_key(trial), -number)
                self._keys.insert(place := bisect_left(self._keys, key), key)
                self._worst_first.insert(place, trial)
        self._changed.clear()
        return self._worst_first[::-1]
