"""Decides what a study runs next, what stops, and when the study is over.

It knows no executor: the same controller drives a study on Ray and in the calling process.
"""

import math
from collections import deque
from collections.abc import Callable, Sequence

from trainables.common.messages import (
    NOTHING_READ,
    Blocked,
    Ended,
    Heartbeat,
    Message,
    Report,
    Restored,
    RunId,
    Suspended,
    find,
)
from trainables.worker.job import Job
from tuner.core import words
from tuner.engine import ending
from tuner.engine.checkpoints import CheckpointManager
from tuner.engine.ending import Halt
from tuner.engine.failures import HEALTH_CHECK, Failure, Failures
from tuner.engine.recording import MessageRecorder
from tuner.engine.stages import Stages
from tuner.engine.steering.editor import Editor
from tuner.engine.steering.follower import Follower, Runs
from tuner.engine.stop_requests import StopRequests
from tuner.engine.versioning import EDITED, StudyCode
from tuner.engine.watchdog import Watchdog
from tuner.executors.base import Action
from tuner.results import events
from tuner.results.migrations import as_trained
from tuner.results.recorder import Recorder
from tuner.results.trial_record import ACTIVE_STATES, UNFINISHED, TrialRecord
from tuner.space.plain import unescape

SECONDS_TO_WIND_DOWN = 5  # for trials to save and send their weights once the time is up
MAX_RETRIES = 2  # of a run that loses its worker and reaches no new checkpoint


class StudyController:
    """Implements `executors.base.Controller`."""

    def __init__(
        self,
        recorder: Recorder,
        stages: Stages,
        notify: Callable[[str], None],
        stops: StopRequests | None = None,
        code: StudyCode | None = None,
        editor: Editor | None = None,
    ) -> None:
        """Without an `editor`, the only request that it takes is to stop a trial."""
        self.record, self.stages = recorder.record, stages
        self.halt: Halt | None = None
        """Once it is set, the running jobs save, and then `finish` stops the study."""
        self._recorder, self._notify, self._code = recorder, notify, code
        self._stops = stops or StopRequests()
        self._messages = MessageRecorder(recorder, notify)
        self._checkpoints = CheckpointManager(self.record, self.record.study.get("storage"))
        self._watchdog = Watchdog(self.record.study.get("step_timeout"))
        self._failures = Failures(self.record.trials)
        self._running: dict[RunId, TrialRecord] = {}
        self._over = False
        pending = [trial for trial in self.record.trials if trial.state == "pending"]
        self._first_trial = pending[0].id if pending else len(self.record.trials)
        interrupted = stages.interrupted()
        interrupted += [run for run in self.record.in_doubt if run not in interrupted]
        for notice in self.record.damage:
            notify(notice)
        self._waiting = deque(pending)
        self._requeue(interrupted)
        runs = Runs(self._running.keys(), self._waiting.append, self._requeue, self._after_run)
        self._requests = Follower(recorder, stages, runs, editor, notify)

    @property
    def num_running(self) -> int:
        return len(self._running) + self._failures.checking

    @property
    def num_wanted(self) -> float:
        study = self.record.study
        if not self.stages.searching:
            return math.ceil(self.stages.steps_left() / int(study["steps"]))
        new: float = (study["trials"] or math.inf) - len(self.record.trials)
        return self.num_running + len(self._waiting) + new

    @property
    def num_waiting(self) -> int:
        """The runs that have been chosen already, and need only a worker."""
        return len(self._waiting)

    @property
    def runs_at_hand(self) -> float:
        """The work that waits for no result, in full runs."""
        begun = sum(1 - run.steps / int(run.config["steps"]) for run in self._running.values())
        return begun + len(self._waiting) + self.stages.runs_ready()

    @property
    def wants_more(self) -> bool:
        return not (self._over or self._stopping) and self.stages.clock.left() > 0

    @property
    def must_leave(self) -> bool:
        nothing_to_save = self._stopping and not self._watchdog.watched
        return nothing_to_save or self._stops.urgent or self._overdue

    def next_job(self) -> Job | None:
        check = self._failures.next_check(idle=False)
        if not (check or self._failures.blocks_new_trials) and (run := self._next_run()):
            self._running[run.key] = run
            return Job(
                as_trained(unescape(run.config), self.record.format),
                run.key,
                self.record.study["name"],
                resolved=run.built,
                reported_steps=run.steps,
                checkpoints=self._checkpoints.config(run, self.stages.pauses_at),
                deadline=self.stages.clock.deadline,
                workplace=self._code.workplace(run.key) if self._code else None,
                folder=self.record.folder_of(run).resolve(),
                step_timeout=self.record.study.get("step_timeout"),
            )
        if check := check or self._failures.next_check(idle=not self._running):
            workplace = self._code.workplace(HEALTH_CHECK) if self._code else None
            check = as_trained(check, self.record.format)
            return Job(check, HEALTH_CHECK, self.record.study["name"], workplace=workplace)
        self._over = self._idle
        return None

    def on_started(self, run: RunId) -> None:
        if run != HEALTH_CHECK and self._running[run].state in ACTIVE_STATES:
            self._recorder.write(events.Started(run))
        self._watchdog.heard(run, Heartbeat(slow=True))

    def on_messages(self, run: RunId, messages: Sequence[Message]) -> Action:
        self._watchdog.heard(run, find(Heartbeat, messages))
        if run == HEALTH_CHECK:
            return self._on_health_check(messages)
        if self._release_if_ended(run):
            return Action.STOP
        if self._code and not self._code.accepts(run, messages):
            self.on_lost(run, EDITED, blameless=True, quiet=True)
            return Action.STOP
        trial = self._running[run]
        previous_steps, is_outdated = trial.steps, self._requests.is_outdated(run)
        messages = self._requests.under_current_limit(run, messages)
        for message in messages:
            self._messages.record(trial, message)
        if find(Restored, messages):
            self._failures.restored(trial)
        if trouble := _trouble(messages):
            if self._stops.request:  # its simulator may have had the signal too
                self.on_lost(run, trouble.reason, blameless=True, quiet=True)
            elif isinstance(trouble, Blocked):
                self._on_blocked(trial, trouble)
            elif trouble.reason == NOTHING_READ:  # no outage explains that
                self._recorder.end(trial, "failed", trouble.reason, traceback=trouble.traceback)
                self._release(trial)
            else:
                self._on_failed(Failure(trial, trouble.reason, trouble.traceback, trouble.final))
            return Action.STOP
        active = trial.state in ACTIVE_STATES
        if active and (end := self.stages.should_prune(trial, previous_steps)):
            self._recorder.end(trial, *end)
        if trial.state in ACTIVE_STATES and not find(Suspended, messages):
            return Action.CONTINUE
        self._release(trial)
        if is_outdated and trial.state in ACTIVE_STATES and not self._stopping:
            self._requeue([trial])
        return Action.STOP

    def on_lost(self, run: RunId, cause: str, blameless: bool = False, quiet: bool = False) -> None:
        """The run continues from its checkpoint, unless it seems to be what kills its workers."""
        blameless = blameless or self._stopping
        if run == HEALTH_CHECK:
            died = Ended("failed", "its worker died", cause)
            self._on_health_check([Suspended() if blameless else died])
            return
        if self._release_if_ended(run):
            return
        trial = self._running[run]
        if trial.num_failures >= MAX_RETRIES and not blameless:
            reason = f"its worker process died {MAX_RETRIES + 1} times in a row"
            self._on_failed(Failure(trial, reason, cause, final=True))
            return
        self._recorder.write(events.Lost(run, cause, counts=not blameless))
        self._release(trial)
        self._waiting.append(trial)
        if not quiet:
            at = f"step {trial.saved_steps:,}"
            self._notify(f"Trial {run} lost its worker, and continues from {at}.")

    def on_killed(self, run: RunId) -> None:
        hung = f"hung for {words.duration(self._watchdog.seconds_silent(run))}, and was killed"
        reason = f"it {hung}. If a step may take that long, raise step_timeout"
        if run == HEALTH_CHECK:
            self._on_health_check([Ended("failed", reason)])
        elif self._release_if_ended(run):
            return
        elif self._watchdog.may_retry(run):
            self._notify(f"Trial {run} {hung}. It continues with a longer timeout.")
            self.on_lost(run, reason, blameless=True, quiet=True)
        else:
            self._on_failed(Failure(self._running[run], reason, final=True))

    def poll(self, last_step: Callable[[RunId], float] = lambda _: 0.0) -> dict[RunId, Action]:
        if self._stops.request:
            self._notify("Saving checkpoints. Press Ctrl-C again to leave without them.")
        self._requests.take(only="stop")  # the others cannot be taken in any thread
        late = self._requests.late()
        saving = dict.fromkeys(self._watchdog.watched if self._stopping else late, Action.SUSPEND)
        return saving | dict.fromkeys(self._watchdog.hung(last_step), Action.KILL)

    def take_requests(self) -> None:
        """Call it often. Once the study is ending, their senders take them when it has ended."""
        if self.wants_more:
            self._requests.take()

    def interrupt(self, reason: str) -> None:
        self.halt = self.halt or Halt("interrupted", reason)

    def finish(self) -> None:
        """Records the study's end, once the executor has returned."""
        if request := self._stops.request:
            self.stop("interrupted", str(request))
        elif self.halt:
            self.stop(self.halt.state, self.halt.reason)
        else:
            unfinished = [*self._running.values(), *self._waiting, *self._failures.waiting]
            self.stop(*self.stages.conclude([run for run in unfinished if run.state in UNFINISHED]))

    def stop(self, state: events.StopState, reason: str | None) -> None:
        self._checkpoints.sweep()
        self._recorder.stop(state, reason)

    @property
    def _stopping(self) -> bool:
        return bool(self._stops.request or self.halt)

    @property
    def _overdue(self) -> bool:
        return self.stages.clock.left() <= -SECONDS_TO_WIND_DOWN

    @property
    def _idle(self) -> bool:
        return not (self._running or self._failures.waiting)

    def _next_run(self) -> TrialRecord | None:
        self._requeue([one for one in self._failures.revived() if one.state == "failed"])
        while run := self._waiting.popleft() if self._waiting else self._failures.next_blocked():
            if run.state in ACTIVE_STATES:  # or else a request has ended it
                return run
        if self._failures.gpu_waits:
            return self._failures.gpu_waits.next_retry()
        if any(run.redo for run in self._running.values()):
            return None  # the next suggestion may depend on its scores
        next_run = self.stages.next_run(self._idle)
        if isinstance(next_run, Halt):
            self.halt = next_run
            return None
        return next_run

    def _requeue(self, runs: Sequence[TrialRecord]) -> None:
        for run in runs:
            self._recorder.write(events.Requeued(run.key))
            self._waiting.append(run)

    def _release_if_ended(self, run: RunId) -> bool:
        """A request ends a run at once, and what its worker still sends does not count."""
        if has_ended := self._running[run].state not in ACTIVE_STATES:
            self._release(self._running[run])
        return has_ended

    def _on_failed(self, failure: Failure) -> None:
        self._recorder.write(events.Lost(failure.trial.key, failure.reason))
        self._release(failure.trial)
        self._failures.hold(failure)

    def _on_blocked(self, trial: TrialRecord, blocked: Blocked) -> None:
        self._recorder.write(events.Lost(trial.key, blocked.reason))
        self._release(trial)
        cannot = f"{trial.key} cannot continue for now: {blocked.reason.rstrip('.')}"
        if blocked.by_gpu:  # a running trial may yet make room
            retried = self._failures.gpu_waits.add(trial) or bool(self._running)
        else:
            retried = self._failures.block(trial)
        if retried:
            self._notify(f"Trial {cannot}. It waits, and tries again.")
        else:
            reason = f"trial {cannot}. Its checkpoints are kept"
            self.halt = self.halt or Halt("interrupted", reason, blocked.traceback)

    def _on_health_check(self, messages: Sequence[Message]) -> Action:
        report = find(Report, messages)
        if find(Suspended, messages) or (_trouble(messages) and self._stops.request):
            self._failures.check_cancelled()
        elif trouble := _trouble(messages):
            self._on_outage(trouble)
        elif find(Ended, messages) or (report and report.steps >= self._failures.check_steps):
            self._settle(self._failures.check_passed())
        else:
            return Action.CONTINUE
        self._watchdog.forget(HEALTH_CHECK)
        return Action.STOP

    def _on_outage(self, trouble: Ended | Blocked) -> None:
        cause = trouble.reason.rstrip(".")
        if self._failures.check_failed():
            self._notify(f"No trial can train for now ({cause}). The study waits, and tries again.")
        elif self._failures.anything_has_worked:
            reason = f"no trial can train, not even one that has before: {cause}"
            self.halt = self.halt or Halt("interrupted", reason, trouble.traceback)
        else:
            self._settle(self._failures.abandon())

    def _settle(self, failures: list[Failure]) -> None:
        for failure in (one for one in failures if one.trial.state in ACTIVE_STATES):
            if failure.final:
                trial = failure.trial
                self._recorder.end(trial, "failed", failure.reason, traceback=failure.traceback)
                self._after_run(trial)
            else:
                self._waiting.append(failure.trial)

    def _release(self, run: TrialRecord) -> None:
        del self._running[run.key]
        self._requests.forget(run.key)
        self._watchdog.forget(run.key)
        self._after_run(run)

    def _after_run(self, run: TrialRecord) -> None:
        if run.state not in UNFINISHED and not run.checkpoints:
            self._checkpoints.drop(run)
        if self.stages.searching and (run.state == "failed" or run.score is None):
            self.halt = self.halt or ending.fail_fast(self.record, self._first_trial)
        self.stages.reserve_time()


def _trouble(messages: Sequence[Message]) -> Ended | Blocked | None:
    ended = find(Ended, messages)
    return ended if ended and ended.state == "failed" else find(Blocked, messages)
