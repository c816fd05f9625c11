"""Runs the jobs of a pack: it trains them together, and each job's own runner does the rest."""

import time
from bdb import BdbQuit
from collections.abc import Iterable
from dataclasses import replace

from trainables.accel.gpus import gpu_fault
from trainables.common.messages import (
    Blocked,
    Ended,
    Heartbeat,
    Message,
    Packed,
    RunId,
    Suspended,
    Unpacked,
    find,
)
from trainables.common.store import Files
from trainables.training.build import Training
from trainables.training.pack.pack import Pack, SharedRandom, phase
from trainables.worker.job import Job
from trainables.worker.runner import SECONDS_PER_CALL, JobRunner
from trainables.worker.workplace import files_used

ByRun = dict[RunId, list[Message]]


class PackRunner:
    """Call `advance` until each run has ended or been dropped, or it gives `Unpacked`."""

    has_own_trainer = False

    def __init__(self, job: Job, store: Files | None = None) -> None:
        self._runners = {
            one.run: JobRunner(replace(one, gpu=job.gpu), store) for one in job.members
        }
        self._pack: Pack | None = None
        self._slow = set(self._runners)
        """The runs whose next turn builds, loads or saves."""
        self.had_gpu_fault = False

    def advance(self) -> list[Message]:
        now, runners = time.monotonic(), self._runners
        busy = [run for run, runner in runners.items() if runner.busy_at <= now]
        if busy and not (self._pack and self._pack.loop.mid_round):
            sent = self._in_turn(busy)
        else:
            try:
                sent = self._train()
            except SharedRandom:
                return [Unpacked("its environment draws from a global generator", for_good=True)]
            except BdbQuit:  # the user has left a debugger
                raise
            except (Exception, SystemExit) as error:  # it comes again in any run that is at fault
                self.had_gpu_fault = gpu_fault(error) is not None
                return [Unpacked(type(error).__name__)]
        return self._packed(sent)

    def suspend(self) -> None:
        for runner in self._runners.values():
            runner.suspend()

    def drop(self, runs: Iterable[RunId]) -> None:
        for run in runs:
            if runner := self._runners.pop(run, None):
                self.had_gpu_fault |= runner.had_gpu_fault
                runner.close()

    def close(self) -> None:
        self.drop(list(self._runners))
        self._close_pack()

    def _in_turn(self, runs: list[RunId]) -> ByRun:
        """As many as fit in one call, so that a pack is silent for no longer than one run is."""
        sent, pause = {}, time.monotonic() + SECONDS_PER_CALL
        for run in runs:
            runner = self._runners[run]
            runner.packed = len(self._runners)
            sent[run] = runner.work(pause - time.monotonic())
            if time.monotonic() >= pause:
                break
        return sent

    def _train(self) -> ByRun:
        """Those with the fewest steps go first, so runs that began apart meet at a report."""
        trainings = {r.training: run for run, r in self._runners.items()}
        pause = time.monotonic() + SECONDS_PER_CALL
        if not (self._pack and self._pack.loop.mid_round):
            members = _rearmost([one for one in trainings if isinstance(one, Training)])
            if len(members) == 1:
                self._close_pack()
                return self._in_turn([trainings[members[0]]])
            if not (self._pack and self._pack.members == members):
                self._close_pack()
                self._pack = Pack(members)
            pause = min(pause, *(runner.busy_at for runner in self._runners.values()))
        assert self._pack
        failures = self._pack.train(self._pack.members[0].next_stop, pause)
        failed = {trainings[one]: error for one, error in failures.items() if one in trainings}
        return {run: self._runners[run].ended_by(error) for run, error in failed.items()}

    def _packed(self, sent: ByRun) -> list[Message]:
        """The files that one run has used, and the silence that it announces, concern them all."""
        announced = {run for run, own in sent.items() if find(Heartbeat, own)}
        self._slow = (self._slow - sent.keys() | announced) & self._runners.keys()
        silence = Heartbeat(slow=True) if self._slow else None
        common: list[Message] = [one for one in (files_used(), silence) if one]
        if not (common or any(sent.values())):
            return []
        by_run = {run: common + sent.get(run, []) for run in self._runners}
        self.drop(run for run, own in sent.items() if own and _is_last(own[-1]))
        return [Packed(by_run)]

    def _close_pack(self) -> None:
        if self._pack:
            self._pack.close()
        self._pack = None


def _rearmost(trainings: list[Training]) -> list[Training]:
    wanted = phase(min(trainings, key=lambda one: one.steps))
    return [one for one in trainings if phase(one) == wanted]


def _is_last(message: Message) -> bool:
    return isinstance(message, Ended | Suspended | Blocked)
