"""Leads a study through its stages, the search and then confirmation, and says when all is done.

Nothing here knows of Ray, which only carries the trials out.
"""

from collections import deque
from collections.abc import Callable
from typing import Any, Self

from tuner.core import words
from tuner.core.clock import TIME_IS_UP, Clock
from tuner.engine import ending
from tuner.engine.checkpoints import CheckpointManager
from tuner.engine.confirm.confirmation import NO_ROOM, Confirmation
from tuner.engine.ending import Halt
from tuner.engine.search import Search
from tuner.engine.triage import CONTROL, Failure, Triage
from tuner.engine.versioning import EDITED, StudyCode
from tuner.engine.watchdog import Watchdog
from tuner.report.text.resumption import restoration_notice
from tuner.results.recorder import Recorder
from tuner.results.tensorboard import TensorBoardWriter
from tuner.results.trial_record import ACTIVE_STATES, UNFINISHED, Key, TrialRecord
from tuner.space import space
from tuner.study.plan import Plan
from tuner.study.schema.confirm import ConfirmConfig
from tuner.study.study import Study

SECONDS_TO_WIND_DOWN = 5  # for trials to save and hand in their weights once the time is up
MAX_RETRIES = 2  # of a trial that loses its worker and gets to no new checkpoint


class StudyController:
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
        self.code: StudyCode | None = None
        """Keeps the trials on one version of the user's code."""
        self._boards = TensorBoardWriter()
        self._under_way: dict[Key, TrialRecord] = {}
        self._over = False
        self._keeper = CheckpointManager(self.record, self.record.study.get("storage"))
        self._watchdog = Watchdog(self.record.study.get("step_timeout"))
        self._triage = Triage(self.record.trials)
        again = [trial for trial in self.record.trials if trial.state == "pending"]
        self._first_trial = again[0].id if again else len(self.record.trials)
        self.halt: Halt | None = None
        """Once it is set, the running trials are to save, and then `finish` stops the study."""
        self._waiting = deque(trial for trial in self.record.trials if search and trial.interrupted)
        if confirmation and not search:
            self._waiting.extend(confirmation.interrupted())
        self._waiting.extend([one for one in self.record.in_doubt if one not in self._waiting])
        for notice in self.record.damage:
            notify(notice)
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
        max_concurrent: int = 1,
    ) -> Self:
        limit, wanted = study.settings.time_limit, study.settings.confirm
        clock = Clock(started) if limit is None else Clock(started, limit)
        record, search, confirmation = recorder.record, None, None
        if not record.searched:
            search = Search(study, plan, recorder, clock, max_concurrent, notify)
        elif record.in_doubt:  # catching up ends each trial that lost only the line of its pruning
            Search(study, plan, recorder, clock, max_concurrent, notify)
        if wanted or record.confirmation:
            confirmation = Confirmation(
                wanted or ConfirmConfig(), recorder, clock, max_concurrent, notify
            )
        if confirmation and not (search or record.confirmation):
            confirmation.begin(record.full_trials)
        return cls(recorder, clock, notify, search, confirmation)

    @property
    def under_way(self) -> int:
        return len(self._under_way) + self._triage.in_control

    @property
    def wants_more(self) -> bool:
        return not (self._over or self.halt) and self._clock.left() > 0

    @property
    def overdue(self) -> bool:
        return self._clock.left() <= -SECONDS_TO_WIND_DOWN

    def next_trial(self) -> dict[str, Any] | None:
        if control := self._triage.next_control(idle=False):
            return self._orders(CONTROL, control)
        if (trial := None if self._triage.holds_new_trials else self._next()) is None:
            if control := self._triage.next_control(idle=not self._under_way):
                return self._orders(CONTROL, control)
            self._over = self._idle
            return None
        self._under_way[trial.key] = trial
        return self._orders(trial.key, space.unescape(trial.config)) | {
            "built": trial.built,
            "reported_steps": trial.steps,
            "keeping": self._keeper.keeping(trial, self._search.pauses_at if self._search else ()),
            "deadline": self._clock.deadline,
        }

    def started(self, key: Key) -> None:
        if key != CONTROL:
            self._recorder.start(self._under_way[key])
        self._watchdog.heard(key, {"slow": True})

    def receive(self, key: Key, message: dict[str, Any], stopping: bool = False) -> bool:
        """Record a trial's message. Returns whether the trial goes on."""
        self._watchdog.heard(key, message)
        if key == CONTROL:
            return self._of_the_control(message)
        if self.code and not self.code.accepts(key, message):
            self.lost(key, EDITED, blameless=True, quietly=True)
            return False
        trial, stage = self._under_way[key], self._search or self._confirmation
        previous_steps = trial.steps
        failed = message["end"] if message.get("end", {}).get("state") == "failed" else None
        self._record(trial, {k: v for k, v in message.items() if not (failed and k == "end")})
        if (trouble := failed or message.get("stalled")) and stopping:
            self.lost(key, trouble["reason"], blameless=True)  # its simulator was signalled
        elif failed:
            self._set_aside(Failure(trial, failed["reason"], failed.get("traceback")))
        elif trouble:
            self._stall(trial, trouble)
        if trouble:
            return False
        if trial.state in ACTIVE_STATES:
            is_its_stage = bool(self._search) == (trial.of is None)
            end = stage.should_prune(trial, previous_steps) if stage and is_its_stage else None
            if end := trial.resolve_end(end):
                self._recorder.end(trial, *end)
        if trial.state in ACTIVE_STATES and "suspended" not in message:
            return True
        self._let_go(trial)
        return False

    def lost(self, key: Key, cause: str, blameless: bool = False, quietly: bool = False) -> None:
        """A trial goes on from its checkpoint, unless it seems to be what kills its workers.

        It is `blameless` when its whole node went, or the study was being stopped.
        """
        if key == CONTROL:
            died = {"end": {"state": "failed", "reason": "its worker died", "traceback": cause}}
            self._of_the_control({"suspended": True} if blameless else died)
            return
        trial = self._under_way[key]
        if trial.num_failures >= MAX_RETRIES and not blameless:
            reason = f"its worker process died {MAX_RETRIES + 1} times in a row"
            self._set_aside(Failure(trial, reason, cause, repeated=True))
            return
        self._recorder.lose(trial, cause, counts=not blameless)
        self._let_go(trial)
        self._waiting.append(trial)
        if not quietly:
            at = f"step {trial.saved_steps:,}"
            self._notify(f"Trial {key} lost its worker, and goes on from {at}.")

    def end_hung(self, last_step: Callable[[Key], float] = lambda _: 0.0) -> list[Key]:
        """Returns the trials whose workers must now be killed, and not be heard again."""
        hung = self._watchdog.hung(last_step)
        for key, seconds in hung.items():
            silent = f"hung for {words.duration(seconds)}, and its worker was killed"
            reason = f"it {silent}. If a step may take that long, raise step_timeout"
            if key == CONTROL:
                self._of_the_control({"end": {"state": "failed", "reason": reason}})
            elif self._watchdog.has_another_try(key):
                self._notify(f"Trial {key} {silent}. It goes on, with a longer wait.")
                self.lost(key, reason, blameless=True, quietly=True)
            else:
                self._set_aside(Failure(self._under_way[key], reason, repeated=True))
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
        if self.halt:
            self.stop(self.halt.state, self.halt.reason)
            return
        for trial in (*self._under_way.values(), *self._waiting, *self._triage.trials):
            self._recorder.end(trial, "pruned", TIME_IS_UP)
        if self._search and self._confirmation:
            self._notify(NO_ROOM)
        self._end_search()
        if self._confirmation:
            self._confirmation.conclude()
        out_of_time = self._clock.left() <= 0 or self.record.cut_short
        if self.record.best() is None:
            self.stop("failed", ending.why_no_winner(self.record, out_of_time))
        elif not self.record.searched:
            self.stop("interrupted", "the search was stopped before its end")
        else:
            self.stop("finished", TIME_IS_UP if out_of_time else None)

    def stop(self, state: str, reason: str | None) -> None:
        self._keeper.sweep()
        self._recorder.stop(state, reason)

    @property
    def _idle(self) -> bool:
        return not (self._under_way or self._triage.trials)

    def _next(self) -> TrialRecord | None:
        for unproven in self._triage.to_try_again():
            self._recorder.requeue(unproven)
            self._waiting.append(unproven)
        trial = self._waiting.popleft() if self._waiting else self._triage.next_stalled()
        if trial is None and any(one.redo for one in self._under_way.values()):
            return None  # what comes next may rest on its scores
        if trial is None and self._search:
            trial = self._search.next(self._idle)
        if trial is None and self._search and self._idle:
            if halt := ending.all_failed(self.record):
                self.halt = halt
                return None
            full_trials = self._search.full_trials()
            self._end_search()
            if self._confirmation:
                self._confirmation.begin(full_trials)
        if trial is None and self._confirmation and not self._search:
            trial = self._confirmation.next()
        return trial

    def _orders(self, key: Key, config: dict[str, Any]) -> dict[str, Any]:
        return {"study": self.record.study["name"], "trial": key, "training": config} | (
            self.code.place(key) if self.code else {}
        )

    def _record(self, trial: TrialRecord, message: dict[str, Any]) -> None:
        if "resolved" in message:
            written = {key: space.escape(value) for key, value in message["resolved"].items()}
            self._recorder.resolve(trial, written)
        self._recorder.report(trial, message)
        for notice in message.get("notices", ()):
            self._notify(notice)
        if "restored" in message:
            self._triage.restored(trial)
            if notice := restoration_notice(trial):
                self._notify(notice)
        if "report" in message:
            self._boards.write(self._recorder.folder_of(trial), trial.steps, trial.metrics)

    def _set_aside(self, failure: Failure) -> None:
        self._recorder.lose(failure.trial, failure.reason, counts=False)
        self._let_go(failure.trial)
        self._triage.set_aside(failure)

    def _stall(self, trial: TrialRecord, trouble: dict[str, str]) -> None:
        self._recorder.lose(trial, trouble["reason"], counts=False)
        self._let_go(trial)
        cannot = f"cannot go on for now: {trouble['reason'].rstrip('.')}"
        if self._triage.stall(trial):
            self._notify(f"Trial {trial.key} {cannot}. It waits, and tries again.")
        else:
            reason = f"trial {trial.key} {cannot}. Its checkpoints are kept"
            self.halt = self.halt or Halt("interrupted", reason, trouble.get("traceback"))

    def _of_the_control(self, message: dict[str, Any]) -> bool:
        end, steps = message.get("end"), message.get("report", {}).get("steps", 0)
        if "suspended" in message:
            self._triage.control_lost()
        elif trouble := end if end and end["state"] == "failed" else message.get("stalled"):
            self._control_failed(trouble)
        elif end or steps >= self._triage.control_steps:
            self._settle(self._triage.control_worked())
        else:
            return True
        self._watchdog.forget(CONTROL)
        return False

    def _control_failed(self, trouble: dict[str, str]) -> None:
        cause = trouble["reason"].rstrip(".")
        if self._triage.control_failed():
            self._notify(f"No trial can train for now ({cause}). The study waits, and tries again.")
        elif self._triage.anything_has_worked:
            reason = f"no trial can train, not even one that has before: {cause}"
            self.halt = self.halt or Halt("interrupted", reason, trouble.get("traceback"))
        else:
            self._settle(self._triage.give_up(), all_stand=True)

    def _settle(self, failures: list[Failure], all_stand: bool = False) -> None:
        for failure in failures:
            if failure.repeated or all_stand:
                trial = failure.trial
                self._recorder.end(trial, "failed", failure.reason, traceback=failure.traceback)
                self._take_stock(trial)
            else:
                self._waiting.append(failure.trial)

    def _let_go(self, trial: TrialRecord) -> None:
        del self._under_way[trial.key]
        self._watchdog.forget(trial.key)
        self._take_stock(trial)

    def _take_stock(self, trial: TrialRecord) -> None:
        if trial.state not in UNFINISHED and not trial.checkpoints:
            self._keeper.drop(trial)
        if self._search and (trial.state == "failed" or trial.score is None):
            self.halt = self.halt or ending.fail_fast_trial(self.record, self._first_trial)
        if self._search and self._confirmation and self._clock.deadline is not None:
            needed = self._confirmation.seconds_to_reserve(self._search.full_trials())
            self._search.reserved_seconds = needed

    def _end_search(self) -> None:
        if self._search:
            self._search.close()
            self._search = None
