"""Probes a study's configurations, and leaves to a worker those that give no answer here.

A value that crashes or hangs its environment then fails its own trial, and nothing else.
"""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from trainables.common import isolation
from trainables.common.isolation import TimedOut, Unanswered
from trainables.config import TrainingConfig
from trainables.training.probe import BuildError, Probed, builds_now, probe

MIN_SECONDS = 5.0
TIMES_THE_LONGEST = 3
MAX_TIMEOUTS = 3  # after which no new environment is waited for


class Prober:
    def __init__(self, spread: Callable[[], Iterable[TrainingConfig]]) -> None:
        """`spread` gives configurations from all over the space."""
        self.max_seconds = isolation.MAX_SECONDS
        """How long to look for any configuration that answers."""
        self.trials_are_running = False
        self._spread = spread
        self._known: Probed | None = None
        self._longest, self._timeouts = 0.0, 0
        self._answered: dict[str, bool] = {}

    def __call__(self, config: TrainingConfig) -> Probed:
        """Raises `SettingError` for one that is known not to train."""
        if self._known is None and (first := self._find_one(config)):
            return first
        if self._answered.get(_environment(config), self._timeouts < MAX_TIMEOUTS):
            try:
                return self._in_its_time(config)
            except Unanswered as error:
                self._timeouts += isinstance(error, TimedOut)
                self._answered[_environment(config)] = False
        return self._unbuilt(config)

    def _in_its_time(self, config: TrainingConfig) -> Probed:
        assert self._known
        if not self.trials_are_running:
            return self._probe(config, max(MIN_SECONDS, TIMES_THE_LONGEST * self._longest))
        # Every worker waits meanwhile.
        with suppress(BuildError):
            return self._probe(config, MIN_SECONDS)
        with isolation.within(MIN_SECONDS):
            if not builds_now(self._known.config):  # the simulator is down, whatever the values
                return self._unbuilt(config)
        return self._probe(config, MIN_SECONDS)

    def _find_one(self, config: TrainingConfig) -> Probed | None:
        """`config`'s own answer, if it is the first. Waits ever longer for each in turn."""
        waiting = {_environment(config): config}
        seconds, deadline = MIN_SECONDS, time.monotonic() + self.max_seconds
        for other in self._spread():
            waiting.setdefault(_environment(other), other)
        failure: Exception | None = None
        while waiting and (left := deadline - time.monotonic()) > 0:
            for key, one in list(waiting.items()):
                try:
                    probed = self._probe(one, min(seconds, left) if len(waiting) > 1 else left)
                    return probed if one is config else None
                except TimedOut as error:
                    failure = error
                except ValueError as error:
                    if one is config and not isinstance(error, Unanswered):
                        raise
                    failure = failure or error
                    del waiting[key]
            seconds *= TIMES_THE_LONGEST
        assert failure
        self.max_seconds = MIN_SECONDS  # the study is refused, and its other faults are listed
        raise failure

    def _probe(self, config: TrainingConfig, seconds: float) -> Probed:
        started = time.monotonic()
        with isolation.within(seconds):
            probed = probe(config)
        self._longest = max(self._longest, time.monotonic() - started)
        self._known, self._answered[_environment(config)] = self._known or probed, True
        return probed

    def _unbuilt(self, config: TrainingConfig) -> Probed:
        """Its memory and its cost are taken to be those of one that is known."""
        known = self._known
        assert known
        return Probed(config, known.spaces, known.tasks or [known], built=False)


def _environment(config: TrainingConfig) -> str:
    return config.model_dump_json(include={"env"})
