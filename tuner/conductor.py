"""Leads a study through its stages, the search and then confirmation, and says when all is done.

Nothing here knows of Ray, which only carries the trials out.
"""

import re
from collections import deque
from collections.abc import Callable
from typing import Any, Self

from tuner.clock import TIME_IS_UP, Clock
from tuner.confirm.confirmation import NO_ROOM, Confirmation
from tuner.confirm.sizes import ConfirmConfig
from tuner.keeper import Keeper
from tuner.report import words
from tuner.report.resumed import restoration_notice
from tuner.results.recorder import Recorder
from tuner.results.tensorboard import Boards
from tuner.results.trial_record import UNDER_WAY, UNFINISHED, Key, TrialRecord
from tuner.search.search import Search
from tuner.study import space
from tuner.study.plan import Plan
from tuner.study.study import Study
from tuner.watchdog import Watchdog

SECONDS_TO_WIND_DOWN = 5  # for trials to hand in their weights once the time is up
MOST_RETRIES = 2  # of a trial that loses its worker and gets to no new checkpoint
FAILURES_TO_GIVE_UP = 5


class Conductor:
    def __init__(
        self,
        recorder: Recorder,
        clock: Clock,
        notify: Callable[[str], None],
        search: Search | None,
        confirmation: Confirmation | None,
    ) -> None:
        """Without a search, `confirmation` must have begun."""
        self.record = recorder.record
        self._recorder, self._clock, self._notify = recorder, clock, notify
        self._search, self._confirmation = search, confirmation
        self._boards = Boards()
        self._under_way: dict[Key, TrialRecord] = {}
        self._over = False
        self._keeper = Keeper(self.record, self.record.study.get("storage"))
        self._watchdog = Watchdog(self.record.study.get("step_timeout"))
        again = [trial for trial in self.record.trials if trial.state == "pending"]
        self._first_trial = again[0].id if again else len(self.record.trials)
        self.hopeless: TrialRecord | None = None
        """One of the first trials, once they have all failed in the same way."""
        self._waiting = deque(trial for trial in self.record.trials if search and trial.interrupted)
        if confirmation and not search:
            self._waiting.extend(confirmation.interrupted())
        for trial in self._waiting:
            recorder.requeue(trial)
        self._waiting.extendleft(reversed(again))

    @classmethod
    def of_study(
        cls,
        study: Study,
        plan: Plan,
        recorder: Recorder,
        notify: Callable[[str], None],
        started: float,
        at_once: int = 1,
    ) -> Self:
        limit, wanted = study.settings.time_limit, study.settings.confirm
        clock = Clock(started) if limit is None else Clock(started, limit)
        record, search, confirmation = recorder.record, None, None
        if not record.searched:
            search = Search(study, plan, recorder, clock, at_once, notify)
        if wanted or record.confirmation:
            confirmation = Confirmation(wanted or ConfirmConfig(), recorder, clock, at_once, notify)
        if confirmation and not (search or record.confirmation):
            confirmation.begin(record.full_trials)
        return cls(recorder, clock, notify, search, confirmation)

    @property
    def under_way(self) -> int:
        return len(self._under_way)

    @property
    def wants_more(self) -> bool:
        return not (self._over or self.hopeless) and self._clock.left() > 0

    @property
    def overdue(self) -> bool:
        return self._clock.left() <= -SECONDS_TO_WIND_DOWN

    def next_trial(self) -> dict[str, Any] | None:
        """The orders of a `trainables.tune.Worker`. With none, wait if `wants_more` still holds."""
        trial = self._waiting.popleft() if self._waiting else None
        if trial is None and self._search:
            trial = self._search.next(idle=not self._under_way)
        if trial is None and self._search and not self._under_way:
            full_trials = self._search.full_trials()
            self._end_search()
            if self._confirmation:
                self._confirmation.begin(full_trials)
        if trial is None and self._confirmation and not self._search:
            trial = self._confirmation.next()
        if trial is None:
            self._over = not self._under_way
            return None
        self._under_way[trial.key] = trial
        return {
            "study": self.record.study["name"],
            "trial": trial.key,
            "training": space.unescape(trial.config),
            "reported_steps": trial.steps,
            "keeping": self._keeper.keeping(trial, self._search.pauses_at if self._search else ()),
            "deadline": self._clock.deadline,
        }

    def started(self, key: Key) -> None:
        self._recorder.start(self._under_way[key])
        self._watchdog.heard(key, slow_next=True)

    def receive(self, key: Key, message: dict[str, Any], stopping: bool = False) -> bool:
        """Record a trial's message. Returns whether the trial goes on."""
        if (trial := self._under_way.get(key)) is None:
            return False  # taken for hung a moment ago
        if stopping and message.get("end", {}).get("state") == "failed":
            self.lost(key, message["end"]["reason"], blameless=True)  # its simulator was signalled
            return False
        previous_steps, stage = trial.steps, self._search or self._confirmation
        self._watchdog.heard(key, slow_next="slow" in message)
        self._recorder.report(trial, message)
        for notice in message.get("notices", ()):
            self._notify(notice)
        if "restored" in message and (notice := restoration_notice(trial)):
            self._notify(notice)
        if "report" in message:
            self._boards.write(self._recorder.folder_of(trial), trial.steps, trial.metrics)
        if trial.state in UNDER_WAY and stage and (end := stage.judge(trial, previous_steps)):
            self._recorder.end(trial, *end)
        if trial.state in UNDER_WAY and "suspended" not in message:
            return True
        self._let_go(trial)
        return False

    def lost(self, key: Key, cause: str, blameless: bool = False) -> None:
        """A trial goes on from its checkpoint, unless it seems to be what kills its workers.

        It is `blameless` when its whole node went, or the study was being stopped.
        """
        if (trial := self._under_way.get(key)) is None:
            return
        if trial.losses >= MOST_RETRIES and not blameless:
            reason = f"its worker process died {MOST_RETRIES + 1} times in a row"
            self.receive(key, {"end": {"state": "failed", "reason": reason, "traceback": cause}})
            return
        self._recorder.lose(trial, cause, counts=not blameless)
        self._let_go(trial)
        self._waiting.append(trial)
        self._notify(f"Trial {key} lost its worker, and goes on from step {trial.saved_steps:,}.")

    def end_hung(self) -> list[Key]:
        """Returns the trials whose workers must now be killed."""
        hung = self._watchdog.hung()
        for key, seconds in hung.items():
            reason = (
                f"it hung for {words.duration(seconds)}, and its worker was killed. "
                "If a step may take that long, raise step_timeout"
            )
            self.receive(key, {"end": {"state": "failed", "reason": reason}})
        return list(hung)

    def steps_left(self) -> float:
        """How many more steps the study can be expected to take."""
        steps = self.record.study["steps"]
        if self._search:
            left, full_trials = self._search.steps_left(), self._search.full_trials()
        else:
            left, full_trials = sum(steps - run.steps for run in self._under_way.values()), 0
        runs = self._confirmation.runs_left(full_trials) if self._confirmation else 0
        return float(left + runs * steps)

    def seconds_allowed(self) -> float | None:
        return None if self._clock.deadline is None else max(0.0, self._clock.left())

    def finish(self) -> None:
        if self.hopeless:
            same = f"the first {FAILURES_TO_GIVE_UP} trials all failed the same way"
            self.stop("failed", f"{same}: {self.hopeless.reason}")
            return
        for trial in (*self._under_way.values(), *self._waiting):
            self._recorder.end(trial, "pruned", TIME_IS_UP)
        if self._search and self._confirmation:
            self._notify(NO_ROOM)
        self._end_search()
        if self._confirmation:
            self._confirmation.conclude()
        if self.record.best() is None:
            self.stop("failed", self._why_no_winner())
        elif not self.record.searched:
            self.stop("interrupted", "the search was stopped before its end")
        else:
            self.stop("finished", TIME_IS_UP if self._out_of_time() else None)

    def stop(self, state: str, reason: str | None) -> None:
        self._keeper.sweep()
        self._recorder.stop(state, reason)

    def _let_go(self, trial: TrialRecord) -> None:
        del self._under_way[trial.key]
        self._watchdog.forget(trial.key)
        if trial.state not in UNFINISHED:
            self._keeper.drop(trial)
        if trial.state == "failed" and self._search:
            self.hopeless = self.hopeless or self._failing_alike()
        if self._search and self._confirmation and self._clock.deadline is not None:
            needed = self._confirmation.seconds_to_reserve(self._search.full_trials())
            self._search.reserved_seconds = needed

    def _failing_alike(self) -> TrialRecord | None:
        """Numbers aside, as they may differ with the configuration."""
        trials = self.record.trials
        first = trials[self._first_trial :][:FAILURES_TO_GIVE_UP]
        reasons = [re.sub(r"\d+", "", t.reason or "") for t in first if t.state == "failed"]
        alike = len(reasons) == FAILURES_TO_GIVE_UP and len(set(reasons)) == 1
        return first[0] if alike and not any(t.state == "completed" for t in trials) else None

    def _end_search(self) -> None:
        if self._search:
            self._search.close()
            self._search = None

    def _out_of_time(self) -> bool:
        return self._clock.left() <= 0 or self.record.cut_short

    def _why_no_winner(self) -> str:
        trials = self.record.trials
        if trials and all(trial.state in ("failed", "diverged") for trial in trials):
            return f"every trial failed or diverged; trial 0: {trials[0].reason}"
        if self._out_of_time():
            return f"{TIME_IS_UP} before any trial had a score. Raise time_limit"
        if self.record.study["objective"] == "success_rate":
            return "no trial has a score. The environment must end episodes with info['is_success']"
        return "no trial that can win has finished an episode. Raise steps, or add a time limit"
