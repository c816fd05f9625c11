"""Runs one job in short calls, the same way in a Ray worker and in the driver's own process."""

import math
import time
import traceback
from bdb import BdbQuit
from contextlib import suppress
from dataclasses import replace

from trainables.accel.gpus import GpuFault, gpu_fault, usable_cards
from trainables.common import messages
from trainables.common.messages import (
    OUT_OF_TIME,
    Blocked,
    Checkpointed,
    Ended,
    Heartbeat,
    Message,
    Notice,
    Resolved,
    Restored,
    Suspended,
    Weights,
)
from trainables.common.store import Files, Store
from trainables.config import TrainingConfig
from trainables.envs.variables import redact
from trainables.training.base import BaseTraining, Diverged, EvaluationFailed, TrainingReport
from trainables.training.build import Training
from trainables.training.checkpoint import CheckpointLost, Checkpoints
from trainables.training.group import Group
from trainables.training.milestones import Milestones
from trainables.training.probe import probe
from trainables.training.suite import build_training
from trainables.worker.job import CheckpointConfig, Job
from trainables.worker.workplace import files_used

SECONDS_PER_CALL = 1.0  # short, so that a stop is prompt and silence means a hang
MIN_SECONDS_BETWEEN_SAVES = 30.0
TRAINING_TIME_PER_SAVE = 30  # times as long as the last save took, unless the study gives a period


class JobRunner:
    """Call `advance` until it gives `Ended`, `Suspended` or `Blocked`, which always come last.

    A job without checkpoints trains up to the next report in each call.
    """

    def __init__(self, job: Job, store: Files | None = None) -> None:
        self._config = TrainingConfig.model_validate(job.config)
        self.has_own_trainer = self._config.whole_trainer
        self._resolved, self._reported_steps = job.resolved, job.reported_steps
        self._deadline = time.monotonic() + (job.deadline or math.inf) - time.time()
        self._saving = saving = job.checkpoints
        self._checkpoints = saving and Checkpoints(store or Store(saving.address), saving.folder)
        self._next_save = math.inf
        self._held: list[Message] | None = None
        """Messages that wait to be sent with the next checkpoint."""
        self._milestones = Milestones(self._config)
        self._at_target: TrainingReport | None = None
        """A report that reached `target_score`, and waits for the final evaluation."""
        self._has_old_checkpoints = self._suspending = self._weights_sent = False
        self._gpu = job.gpu
        self.had_gpu_fault = False
        """If so, this process may be unable to use CUDA again."""
        self.packed = 1
        """How many runs share its worker, and wait while it saves."""
        self.training: BaseTraining | Group | None = None

    def advance(self) -> list[Message]:
        sent = self.work(SECONDS_PER_CALL)
        if used := files_used():
            sent.insert(0, used)
        if self.has_own_trainer and not messages.find(Heartbeat, sent):
            sent.insert(0, Heartbeat(own_trainer=True))
        return sent

    def work(self, seconds: float) -> list[Message]:
        """The part of `advance` that concerns this run alone, and not its process."""
        try:
            return self._advance(time.monotonic() + seconds)
        except (Exception, SystemExit) as error:
            return self.ended_by(error)

    def ended_by(self, error: Exception | SystemExit) -> list[Message]:
        if isinstance(error, BdbQuit):  # the user has left a debugger: no fault of the trial
            raise error
        if isinstance(error, Diverged):
            return [Ended("diverged", str(error))]
        if isinstance(error, EvaluationFailed):
            return [*self._save_before_failing(), self._failure(error.__cause__)]
        return [self._failure(error)]

    @property
    def busy_at(self) -> float:
        """The time from which it has anything but training to do."""
        training = self.training
        if self._suspending or self._at_target or self._held is not None:
            return -math.inf
        if not isinstance(training, BaseTraining) or training.steps >= training.next_stop:
            return -math.inf
        return min(self._next_save, self._deadline)

    def suspend(self) -> None:
        """Makes the next call save a checkpoint and stop."""
        self._suspending = True

    def close(self) -> None:
        if self.training is not None:
            with suppress(Exception):  # the result is recorded; a broken simulator cannot undo it
                self.training.close()

    def _advance(self, pause: float) -> list[Message]:
        if self._has_old_checkpoints and self._checkpoints:
            self._has_old_checkpoints = False
            with suppress(OSError):  # tried again after the next save
                self._checkpoints.remove_stale()
        held, self._held = self._held, None
        if self._suspending and self._at_target:
            return [Suspended()]  # a checkpoint would lie beyond a report that was never sent
        if self._suspending:
            return [*(held or ()), *self._save(), Suspended()]
        if held is not None:
            return held + self._save()
        if not self._resolved:
            self._config, self._resolved = probe(self._config).config, True
            return [Heartbeat(slow=True), Resolved(self._config.as_study())]
        if self.training is None and self._saving:
            return self._restore(self._saving)
        self.training = self.training or self._build()
        return self._train(self.training, min(pause, self._next_save))

    def _build(self) -> BaseTraining | Group:
        if self._gpu is None:
            return build_training(self._config)
        if self._gpu:
            usable_cards(1)  # or a node whose GPU is broken would train on its CPU
        resources = self._config.resources.model_copy(update={"gpu": self._gpu})
        return build_training(self._config.model_copy(update={"resources": resources}))

    def _train(self, training: BaseTraining | Group, pause: float) -> list[Message]:
        before = self._reported_steps
        report = self._next_report(training, pause if self._saving else math.inf)
        sent = self._messages_for(training, report) if report else []
        if report and (end := self._end(training)):
            checkpoint = self._save() if end.reason == OUT_OF_TIME else []
            return [*sent, *checkpoint, Weights(training.weights()), end]
        trained = self._at_target or training.steps >= self._config.steps
        if trained and not (report or self._weights_sent):
            self._weights_sent = True  # before the final evaluation, which may crash or hang
            return [Weights(training.weights())]
        if self._saving and not self._at_target:
            at_rung = any(before < at <= self._reported_steps for at in self._saving.at_steps)
            if at_rung or time.monotonic() >= self._next_save:
                self._held = sent
                return [Heartbeat(slow=True)]
        return sent

    def _next_report(self, training: BaseTraining | Group, pause: float) -> TrainingReport | None:
        if self._at_target is None:
            report, target = training.work(pause, self._deadline), self._config.target_score
            if target is None or not (report and report.settled):
                return report
            if not self._config.scoring.has_reached(target, report.metrics):
                return report
            self._at_target = report
            return None
        if (evaluated := training.conclude(pause)) is None:
            return None
        return replace(self._at_target, metrics=self._at_target.metrics | evaluated)

    def _messages_for(
        self, training: BaseTraining | Group, report: TrainingReport
    ) -> list[Message]:
        if self._reported_steps and report.steps <= self._reported_steps:
            return []
        milestones = self._milestones.passed(report, self._reported_steps)
        self._reported_steps, accelerators = report.steps, training.accelerators
        return [
            *(Weights(training.weights(), name) for name in milestones),
            messages.Report(
                report.steps,
                training.seconds,
                report.metrics,
                training.seed_metrics(),
                report.episodes,
                compiled=all(each.compiling for each in accelerators),
                compile_seconds=sum(each.compile_seconds for each in accelerators),
                device=accelerators[0].device_name,
                packable=isinstance(training, Training) and training.packs_faithfully,
                packed=self.packed,
            ),
            *(Notice(text) for each in accelerators for text in each.notices),
        ]

    def _end(self, training: BaseTraining | Group) -> Ended | None:
        if self._at_target:
            return Ended("completed", f"reached the target score of {self._config.target_score:g}")
        if training.done:
            return Ended("completed", "trained for all of its steps")
        return Ended("pruned", OUT_OF_TIME) if time.monotonic() >= self._deadline else None

    def _restore(self, saving: CheckpointConfig) -> list[Message]:
        """Loads the newest checkpoint that is not proven damaged, or else starts from step 0."""
        assert self._checkpoints
        restarted, problem = 0, None
        self.training = self._build()
        for name in reversed(saving.names):
            try:
                restarted = self._checkpoints.load(name, self.training)
                break
            except CheckpointLost as error:
                problem = problem or self._redact(f"{name} cannot be used: {error}")
                self._discard_training()
                self.training = self._build()
            except (Exception, SystemExit) as error:
                self._discard_training()
                if gpu_fault(error):
                    raise
                return [Blocked(*self._describe(error))]
        self._next_save = time.monotonic() + (saving.every or MIN_SECONDS_BETWEEN_SAVES)
        if not (saving.names or self._reported_steps):
            return []
        return [Restored(self.training.steps, restarted, problem)]

    def _discard_training(self) -> None:
        """A half-loaded training must never be saved, and its replay must go before the next."""
        self.close()
        self.training = None

    def _save_before_failing(self) -> list[Message]:
        """Keeps a training whose evaluation failed, so that a retry need only evaluate."""
        assert self.training
        sent: list[Message] = []
        with suppress(Exception):
            sent.append(Weights(self.training.weights()))
            sent += [] if self._at_target else self._save()
        return sent

    def _save(self) -> list[Message]:
        if not (self.training and self._checkpoints and self._saving):
            return []
        started = time.monotonic()
        message: Message
        try:
            name = self._checkpoints.save(self.training)
        except OSError as error:
            message = Notice(
                f"A checkpoint could not be saved in {self._saving.address}: "
                f"{error.strerror or error}. Training continues without it."
            )
        else:
            message = Checkpointed(name, self.training.steps, time.monotonic() - started)
            self._has_old_checkpoints = True
        now = time.monotonic()
        all_saving = self.packed * (now - started)
        default = max(MIN_SECONDS_BETWEEN_SAVES, TRAINING_TIME_PER_SAVE * all_saving)
        self._next_save = now + (self._saving.every or default)
        return [message]

    def _failure(self, error: BaseException | None) -> Ended | Blocked:
        fault, (reason, lines) = gpu_fault(error), self._describe(error)
        self.had_gpu_fault = fault is not None
        if fault is GpuFault.UNAVAILABLE:  # PyTorch goes on with figures, which differ each time
            cause = reason.partition("\n")[0].partition(". Tried to allocate")[0]
            return Blocked(f"its GPU is not available ({cause.rstrip('.')})", lines, by_gpu=True)
        return Ended("failed", reason, lines)

    def _describe(self, error: BaseException | None) -> tuple[str, str]:
        """Returns a reason and a traceback."""
        lines = "".join(traceback.format_exception(error))
        return self._redact(f"{type(error).__name__}: {error}"), self._redact(lines)

    def _redact(self, text: str) -> str:
        return str(redact(text, self._config.as_study()))
