"""Probes a study's configurations. One that hangs or crashes here is left for a worker to build.

A value that breaks its environment then fails only its own trial.
"""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from trainables.common import isolation
from trainables.common.isolation import TimedOut, UserCodeFailed
from trainables.config import TrainingConfig
from trainables.training.diagnostics.env_info import BuildError
from trainables.training.probe import Probed, builds_now, probe

MIN_SECONDS = 5.0
TIMEOUT_FACTOR = 3  # times the slowest probe so far
MAX_TIMEOUTS = 3  # after this many, new environments are no longer probed


class Prober:
    def __init__(self, candidates: Callable[[], Iterable[TrainingConfig]]) -> None:
        """`candidates` gives configurations from all over the space, to try if the first fails."""
        self.max_seconds = isolation.MAX_SECONDS
        """How long to search for any configuration that can be built."""
        self.trials_are_running = False
        self._candidates = candidates
        self._known: Probed | None = None
        self._longest, self._timeouts = 0.0, 0
        self._answered: dict[str, bool] = {}

    def __call__(self, config: TrainingConfig) -> Probed:
        """Raises `SettingError` for a configuration that is known not to train."""
        if self._known is None and (first := self._find_first_working(config)):
            return first
        if self._answered.get(_environment(config), self._timeouts < MAX_TIMEOUTS):
            try:
                return self._probe_with_timeout(config)
            except UserCodeFailed as error:
                self._timeouts += isinstance(error, TimedOut)
                self._answered[_environment(config)] = False
        return self._estimated(config)

    def _probe_with_timeout(self, config: TrainingConfig) -> Probed:
        assert self._known
        if not self.trials_are_running:
            return self._probe(config, max(MIN_SECONDS, TIMEOUT_FACTOR * self._longest))
        # Every worker waits for the driver now, so the timeout stays short.
        with suppress(BuildError):
            return self._probe(config, MIN_SECONDS)
        with isolation.within(MIN_SECONDS):
            if not builds_now(self._known.config):  # the simulator is down, whatever the values
                return self._estimated(config)
        return self._probe(config, MIN_SECONDS)

    def _find_first_working(self, config: TrainingConfig) -> Probed | None:
        """Tries the candidates with growing timeouts. Returns a result only if `config` works."""
        waiting = {_environment(config): config}
        seconds, deadline = MIN_SECONDS, time.monotonic() + self.max_seconds
        for other in self._candidates():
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
                    if one is config and not isinstance(error, UserCodeFailed):
                        raise
                    failure = failure or error
                    del waiting[key]
            seconds *= TIMEOUT_FACTOR
        assert failure
        self.max_seconds = MIN_SECONDS  # the study is refused, so list its other errors quickly
        raise failure

    def _probe(self, config: TrainingConfig, seconds: float) -> Probed:
        started = time.monotonic()
        with isolation.within(seconds):
            probed = probe(config)
        self._longest = max(self._longest, time.monotonic() - started)
        self._known, self._answered[_environment(config)] = self._known or probed, True
        return probed

    def _estimated(self, config: TrainingConfig) -> Probed:
        """Estimates memory and cost from a configuration that could be built."""
        known = self._known
        assert known
        return Probed(config, known.spaces, known.tasks or [known], built=False)


def _environment(config: TrainingConfig) -> str:
    return config.model_dump_json(include={"env"})
