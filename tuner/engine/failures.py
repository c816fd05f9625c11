"""Tells a trial's own failure from an outage of its simulator or its storage.

A failed trial is held back until a health check, a few steps of a configuration that has worked,
shows whether anything can train. The trial is at fault only if it fails again before its next
report, and the health check after that passes too.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from trainables.common.messages import RunId
from tuner.results.trial_record import ACTIVE_STATES, TrialRecord
from tuner.space.plain import unescape

HEALTH_CHECK, HEALTH_CHECK_STEPS = "check", 50
MAX_HELD = 5  # with this many failures unexplained, no new trial starts
MAX_OUTAGE_SECONDS = 300.0
MAX_SECONDS_IF_NOTHING_HAS_WORKED = 15.0  # then it is far more often a bug, and its author waits
MAX_SECONDS_BETWEEN_TRIES = 30.0


@dataclass
class Failure:
    trial: TrialRecord
    reason: str
    traceback: str | None = None
    final: bool = False
    """The trial has had its retries, so it fails for good if the health check passes."""


@dataclass
class Backoff:
    since: float = field(default_factory=lambda: time.time())
    tries: int = 0
    next_try: float = 0.0

    @property
    def due(self) -> bool:
        return time.time() >= self.next_try

    def schedule_retry(self, max_seconds: float) -> bool:
        """Returns False once `max_seconds` have passed."""
        self.next_try = time.time() + min(2**self.tries, MAX_SECONDS_BETWEEN_TRIES)
        self.tries += 1
        return time.time() - self.since < max_seconds


@dataclass
class _GpuWait:
    trial: TrialRecord
    steps: int
    backoff: Backoff = field(default_factory=Backoff)
    retrying: bool = False


class GpuWaits:
    """Runs that found their GPU full or broken. None of them fails for that.

    They try again one at a time. No new trial starts until each has got further than before, so
    that a run which needs more than its share has the card once its neighbours have ended.
    """

    def __init__(self) -> None:
        self._waits: dict[RunId, _GpuWait] = {}

    def __bool__(self) -> bool:
        return bool(self._open())

    @property
    def waiting(self) -> list[TrialRecord]:
        return [wait.trial for wait in self._open() if not wait.retrying]

    def add(self, trial: TrialRecord) -> bool:
        """Returns False once it has waited for too long."""
        self._open()
        wait = self._waits.setdefault(trial.key, _GpuWait(trial, trial.steps))
        wait.retrying = False
        return wait.backoff.schedule_retry(MAX_OUTAGE_SECONDS)

    def next_retry(self) -> TrialRecord | None:
        waits = self._open()
        wait = min(waits, key=lambda one: one.backoff.next_try, default=None)
        if wait is None or not wait.backoff.due or any(one.retrying for one in waits):
            return None
        wait.retrying = True
        return wait.trial

    def _open(self) -> list[_GpuWait]:
        self._waits = {
            run: wait
            for run, wait in self._waits.items()
            if wait.trial.state in ACTIVE_STATES and wait.trial.steps == wait.steps
        }
        return list(self._waits.values())


class Failures:
    def __init__(self, trials: Sequence[TrialRecord]) -> None:
        self._trials = trials
        self._held: list[Failure] = []
        self._abandoned: list[TrialRecord] = []
        self._failed_at: dict[RunId, int] = {}
        self._being_checked = 0
        """How many of the held failures came before the running health check."""
        self._outage: Backoff | None = None
        self._blocked: dict[RunId, TrialRecord] = {}
        self._restore_retries: dict[RunId, Backoff] = {}
        self.gpu_waits = GpuWaits()
        self.check_steps = 0

    @property
    def waiting(self) -> list[TrialRecord]:
        held = [failure.trial for failure in self._held]
        return [*held, *self._blocked.values(), *self.gpu_waits.waiting]

    @property
    def checking(self) -> bool:
        return self._being_checked > 0

    @property
    def blocks_new_trials(self) -> bool:
        return self._outage is not None or len(self._held) >= MAX_HELD

    @property
    def anything_has_worked(self) -> bool:
        return self._known_to_work() is not None

    def hold(self, failure: Failure) -> None:
        trial = failure.trial
        failure.final |= self._failed_at.get(trial.key) == trial.steps
        self._failed_at[trial.key] = trial.steps
        self._held.append(failure)

    def next_check(self, idle: bool) -> dict[str, Any] | None:
        """Returns a health check's configuration, if one is due.

        `idle` says that no running trial will show which configuration works.
        """
        if self.checking or not self._held or (self._outage and not self._outage.due):
            return None
        if (model := self._known_to_work()) is None and not idle:
            return None
        turn = self._outage.tries if self._outage else 0
        model = model or self._held[turn % len(self._held)].trial
        self._being_checked = len(self._held)
        self.check_steps = min(HEALTH_CHECK_STEPS, model.steps or HEALTH_CHECK_STEPS)
        briefly = {"every": self.check_steps, "episodes": 1, "max_steps": HEALTH_CHECK_STEPS}
        without = dict.fromkeys(("save_weights", "target_score", "prefill"))
        config: dict[str, Any] = unescape(model.config)
        if "command" in config:  # its runner stops at the first score
            return config
        return config | without | {"eval": briefly, "compile": False}

    def check_passed(self) -> list[Failure]:
        """Releases the failures that came before it. None of those in an outage is final."""
        checked, self._held = self._held[: self._being_checked], self._held[self._being_checked :]
        for failure in checked if self._outage else ():
            failure.final = False
            del self._failed_at[failure.trial.key]
        self._being_checked, self._outage = 0, None
        return checked

    def check_failed(self) -> bool:
        """Returns whether there will be another."""
        self._being_checked, self._outage = 0, self._outage or Backoff()
        return self._outage.schedule_retry(
            MAX_OUTAGE_SECONDS if self.anything_has_worked else MAX_SECONDS_IF_NOTHING_HAS_WORKED
        )

    def check_cancelled(self) -> None:
        self._being_checked = 0

    def abandon(self) -> list[Failure]:
        """Releases all held failures as final."""
        failures, self._held, self._outage = self._held, [], None
        for failure in failures:
            failure.final = True
            self._abandoned.append(failure.trial)
        return failures

    def revived(self) -> list[TrialRecord]:
        """Releases the abandoned trials once any trial works, as the cause may have been shared."""
        if not (self._abandoned and self.anything_has_worked):
            return []
        trials, self._abandoned = self._abandoned, []
        return trials

    def block(self, trial: TrialRecord) -> bool:
        """Holds a trial that cannot load its checkpoint. Returns whether it will be retried."""
        self._blocked[trial.key] = trial
        backoff = self._restore_retries.setdefault(trial.key, Backoff())
        return backoff.schedule_retry(MAX_OUTAGE_SECONDS)

    def restored(self, trial: TrialRecord) -> None:
        self._restore_retries.pop(trial.key, None)

    def next_blocked(self) -> TrialRecord | None:
        due = next((run for run in self._blocked if self._restore_retries[run].due), None)
        return None if due is None else self._blocked.pop(due)

    def _known_to_work(self) -> TrialRecord | None:
        worked = (trial for trial in self._trials if trial.steps and trial.state != "failed")
        return max(worked, key=lambda trial: trial.steps, default=None)
