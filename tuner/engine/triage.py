"""Tells a trial's own failure from an outage of its simulator or its storage.

A trial that fails is set aside. A control run, a few steps of a configuration that has worked, then
shows whether anything can train. The trial is at fault only if it fails again before its next
report, and the control run after that works too.
"""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from tuner.results.trial_record import Key, TrialRecord
from tuner.space import space

CONTROL, CONTROL_STEPS = "control", 50
MAX_SET_ASIDE = 5  # beyond which no new trial starts
MAX_SECONDS_OF_AN_OUTAGE = 300.0
MAX_SECONDS_IF_NOTHING_HAS_WORKED = 15.0  # then it is far more often a bug, and its author waits
MAX_SECONDS_BETWEEN_TRIES = 30.0


@dataclass
class Failure:
    trial: TrialRecord
    reason: str
    traceback: str | None = None
    repeated: bool = False
    """It has had its tries, and stands if a control run works."""


@dataclass
class Backoff:
    since: float = field(default_factory=lambda: time.time())
    tries: int = 0
    next_try: float = 0.0

    @property
    def due(self) -> bool:
        return time.time() >= self.next_try

    def wait(self, max_seconds: float) -> bool:
        """Whether there is to be another try."""
        self.next_try = time.time() + min(2**self.tries, MAX_SECONDS_BETWEEN_TRIES)
        self.tries += 1
        return time.time() - self.since < max_seconds


class Triage:
    def __init__(self, trials: Sequence[TrialRecord]) -> None:
        self._trials = trials
        self._set_aside: list[Failure] = []
        self._given_up: list[TrialRecord] = []
        self._failed_at: dict[Key, int] = {}
        self._judged = 0
        """How many of those set aside came before the control run that is under way."""
        self._outage: Backoff | None = None
        self._stalled: dict[Key, TrialRecord] = {}
        self._restoring: dict[Key, Backoff] = {}
        self.control_steps = 0

    @property
    def trials(self) -> list[TrialRecord]:
        """Those that wait here."""
        return [failure.trial for failure in self._set_aside] + list(self._stalled.values())

    @property
    def in_control(self) -> bool:
        return self._judged > 0

    @property
    def holds_new_trials(self) -> bool:
        return self._outage is not None or len(self._set_aside) >= MAX_SET_ASIDE

    def set_aside(self, failure: Failure) -> None:
        trial = failure.trial
        failure.repeated |= self._failed_at.get(trial.key) == trial.steps
        self._failed_at[trial.key] = trial.steps
        self._set_aside.append(failure)

    def next_control(self, idle: bool) -> dict[str, Any] | None:
        """Its configuration. `idle` says that no other trial will show what works."""
        if self.in_control or not self._set_aside or (self._outage and not self._outage.due):
            return None
        if (model := self._known_to_work()) is None and not idle:
            return None
        turn = self._outage.tries if self._outage else 0
        model = model or self._set_aside[turn % len(self._set_aside)].trial
        self._judged = len(self._set_aside)
        self.control_steps = min(CONTROL_STEPS, model.steps or CONTROL_STEPS)
        briefly = {"every": self.control_steps, "episodes": 1, "max_steps": CONTROL_STEPS}
        without = dict.fromkeys(("save_weights", "target_score", "prefill"))
        config: dict[str, Any] = space.unescape(model.config)
        return config | without | {"eval": briefly, "compile": False}

    def control_worked(self) -> list[Failure]:
        """Gives up those that it has judged: the `repeated` ones stand, the rest are retried."""
        judged, self._set_aside = self._set_aside[: self._judged], self._set_aside[self._judged :]
        if self._outage:
            self._excuse(judged)
        self._judged, self._outage = 0, None
        return judged

    def control_failed(self) -> bool:
        """Whether to wait and try again."""
        self._judged, self._outage = 0, self._outage or Backoff()
        worked = self.anything_has_worked
        return self._outage.wait(
            MAX_SECONDS_OF_AN_OUTAGE if worked else MAX_SECONDS_IF_NOTHING_HAS_WORKED
        )

    def control_lost(self) -> None:
        self._judged = 0

    @property
    def anything_has_worked(self) -> bool:
        return self._known_to_work() is not None

    def give_up(self) -> list[Failure]:
        failures, self._set_aside, self._outage = self._set_aside, [], None
        self._given_up += [failure.trial for failure in failures]
        return failures

    def to_try_again(self) -> list[TrialRecord]:
        """Those given up while nothing worked, once something does: it may have been an outage."""
        if not (self._given_up and self.anything_has_worked):
            return []
        trials, self._given_up = self._given_up, []
        return trials

    def stall(self, trial: TrialRecord) -> bool:
        """For one that cannot go on from its checkpoint for now. Whether it is to try again."""
        self._stalled[trial.key] = trial
        return self._restoring.setdefault(trial.key, Backoff()).wait(MAX_SECONDS_OF_AN_OUTAGE)

    def restored(self, trial: TrialRecord) -> None:
        self._restoring.pop(trial.key, None)

    def next_stalled(self) -> TrialRecord | None:
        due = next((key for key in self._stalled if self._restoring[key].due), None)
        return None if due is None else self._stalled.pop(due)

    def _excuse(self, failures: Iterable[Failure]) -> None:
        for failure in failures:
            failure.repeated = False
            del self._failed_at[failure.trial.key]

    def _known_to_work(self) -> TrialRecord | None:
        worked = (trial for trial in self._trials if trial.steps and trial.state != "failed")
        return max(worked, key=lambda trial: trial.steps, default=None)
