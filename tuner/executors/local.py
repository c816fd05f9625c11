"""Runs jobs one at a time in the calling process, without Ray."""

import gc
import itertools
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import replace

import torch

from trainables.accel.gpus import GpuFault, GpuUnusable, gpu_fault, usable_cards
from trainables.common import file_use
from trainables.common.messages import Message, RunId
from trainables.training.own import heartbeat
from trainables.worker.job import Job
from trainables.worker.pack_runner import PackRunner
from trainables.worker.runners import Runner, runner_for
from tuner.core.errors import InputError
from tuner.core.machine import usable_memory
from tuner.executors.base import Action, Controller, Shrink
from tuner.executors.sizing import GPU_ADVICE

SECONDS_BETWEEN_POLLS = 0.2
ABORT_SIGNAL = signal.SIGVTALRM  # simulators and job schedulers use SIGALRM and SIGUSR1


class LocalExecutor:
    max_concurrent, placement, seconds_to_stop = 1, "in this process", 0.0
    gpu_memory_per_job = 0.0

    def __init__(self, kills_hung_runs: bool = False) -> None:
        """By default a silent run is left alone, as it may be at a breakpoint."""
        self._kills_hung_runs = kills_hung_runs
        self._gpu: float | None = None

    def choose_device(self, wanted: float | None, notify: Callable[[str], None]) -> None:
        """Trains on the first GPU if it works. Refuses if it does not, and a share is `wanted`."""
        self._gpu = 0
        if wanted or (wanted is None and torch.cuda.is_available()):
            try:
                (card,) = usable_cards(1)
            except GpuUnusable as error:
                fault = f"PyTorch cannot use a GPU on this machine: {error}."
                if wanted:
                    raise InputError(f"resources.gpu: {fault} {GPU_ADVICE}") from None
                notify(f"{fault} Training runs on the CPU.")
            else:
                self._gpu, self.placement = wanted, f"in this process, on {card.name}"
                self.gpu_memory_per_job = card.memory * min(wanted or 1, 1)

    def memory_per_job(self) -> float:
        return usable_memory()

    def run(self, controller: Controller, on_tick: Callable[[], None]) -> None:
        file_use.watch()  # from the start, as in a new worker
        jobs_before = itertools.count()
        watcher = _Watcher(controller, self._kills_hung_runs)
        has_signals = threading.current_thread() is threading.main_thread()
        with watcher.watching() if has_signals else nullcontext():
            while controller.wants_more and not controller.must_leave:
                if job := controller.next_job():
                    if next(jobs_before):
                        gc.collect()  # frees the last job's replay and simulators
                    _run_job(replace(job, gpu=self._gpu), controller, watcher, on_tick)
                elif controller.wants_more:
                    on_tick()
                    time.sleep(SECONDS_BETWEEN_POLLS)


def _run_job(
    job: Job, controller: Controller, watcher: "_Watcher", on_tick: Callable[[], None]
) -> None:
    controller.on_started(job.run)
    with closing(runner_for(job)) as runner:
        while not controller.must_leave:
            if controller.poll(watcher.last_step).get(job.run) is Action.SUSPEND:
                runner.suspend()
            if (messages := watcher.advance(runner)) is None:
                if not controller.must_leave:
                    controller.on_killed(job.run)
                return
            action = controller.on_messages(job.run, messages)
            on_tick()
            if runner.had_gpu_fault:
                _stop_if_cuda_is_lost(controller)
            if action is Action.STOP:
                return
            if isinstance(action, Shrink) and isinstance(runner, PackRunner):
                runner.drop(action.runs)


def _stop_if_cuda_is_lost(controller: Controller) -> None:
    """After most of its errors CUDA fails until the process ends, and this one has no successor."""
    try:
        usable_cards(1)
    except GpuUnusable as error:
        if gpu_fault(error.__cause__) is not GpuFault.UNAVAILABLE:  # a full card may empty
            controller.interrupt(f"this process can no longer use its GPU ({error})")


class _Aborted(BaseException):
    """Not an `Exception`, so that neither the runner nor a user's code takes it for a failure."""


class _Watcher:
    """Polls the controller from a thread during a call, and aborts the call with a signal.

    Python handles signals in the main thread only, so a study in another one cannot be aborted.
    """

    def __init__(self, controller: Controller, kills_hung_runs: bool) -> None:
        self._controller, self._kills_hung_runs = controller, kills_hung_runs
        self._lock = threading.Lock()
        self._in_call = self._aborted = False
        self._steps, self._stepped_at = heartbeat.steps, 0.0

    @contextmanager
    def watching(self) -> Iterator[None]:
        over, handler = threading.Event(), signal.signal(ABORT_SIGNAL, self._abort)
        thread = threading.Thread(target=self._watch, args=[over], daemon=True)
        thread.start()
        try:
            yield
        finally:
            over.set()
            thread.join()
            signal.signal(ABORT_SIGNAL, handler)

    def advance(self, runner: Runner) -> list[Message] | None:
        """Returns None if the call was aborted."""
        self._aborted, messages = False, None
        with suppress(_Aborted):
            self._in_call = True
            messages = runner.advance()
            self._in_call = False
        self._in_call = False
        with self._lock:  # waits for a poll, so that only one thread has the controller
            return None if self._aborted else messages

    def last_step(self, _run: RunId) -> float:
        if heartbeat.steps != self._steps:
            self._steps, self._stepped_at = heartbeat.steps, time.time()
        return self._stepped_at

    def _watch(self, over: threading.Event) -> None:
        while not over.wait(SECONDS_BETWEEN_POLLS):
            with self._lock:
                if self._in_call:
                    self.last_step(0)
                    hung = Action.KILL in self._controller.poll(self.last_step).values()
                    if (hung and self._kills_hung_runs) or self._controller.must_leave:
                        signal.pthread_kill(threading.main_thread().ident or 0, ABORT_SIGNAL)

    def _abort(self, _number: int, _frame: object) -> None:
        """Comes again at each poll, as a user's bare `except` may swallow it."""
        if self._in_call:
            self._aborted = True
            raise _Aborted
