"""Presents a pack to the executor as one job, and to the study's controller as separate runs."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from trainables.common.messages import (
    Blocked,
    Ended,
    Message,
    Packed,
    Report,
    RunId,
    Unpacked,
    find,
)
from trainables.training.pack.key import pack_key
from trainables.worker.job import Job
from tuner.engine.controller import StudyController
from tuner.engine.failures import HEALTH_CHECK
from tuner.engine.packing.sizes import PackSizes
from tuner.executors.base import Action, Shrink


class Keyed(NamedTuple):
    job: Job
    key: str | None


class PackingController:
    """Implements `executors.base.Controller`."""

    def __init__(
        self, controller: StudyController, sizes: PackSizes, notify: Callable[[str], None]
    ) -> None:
        self._controller, self._sizes, self._notify = controller, sizes, notify
        self._held: list[Keyed] = []
        """Jobs that were drawn for a pack that they did not fit. They come next."""
        self._packs: dict[RunId, list[RunId]] = {}
        self._keys: dict[RunId, str | None] = {}
        self._alone: set[RunId] = {HEALTH_CHECK}
        self._names = (f"pack{number}" for number in count())

    @property
    def num_running(self) -> int:
        return self._controller.num_running - len(self._held) - self._passengers

    @property
    def num_wanted(self) -> float:
        return self._controller.num_wanted - self._passengers

    @property
    def wants_more(self) -> bool:
        return self._controller.wants_more

    @property
    def must_leave(self) -> bool:
        return self._controller.must_leave

    def next_job(self) -> Job | None:
        if (first := self._held.pop(0) if self._held else self._draw()) is None:
            return None
        if first.key is None or not (mates := self._mates(first.job, first.key)):
            return first.job
        members = [first.job, *mates]
        self._packs[name := next(self._names)] = [job.run for job in members]
        return replace(first.job, run=name, members=members)

    def on_started(self, run: RunId) -> None:
        for one in self._packs.get(run, [run]):
            self._controller.on_started(one)

    def on_messages(self, run: RunId, messages: Sequence[Message]) -> Action | Shrink:
        if run not in self._packs:
            return self._pass_on(run, messages)
        if broken := find(Unpacked, messages):
            self._unpack(run, broken.reason, broken.for_good)
            return Action.STOP
        packed, members = find(Packed, messages), self._packs[run]
        by_run = packed.by_run if packed else {one: [] for one in members}
        if any(one and one.by_gpu for one in (find(Blocked, own) for own in by_run.values())):
            self._sizes.failed(self._keys[members[0]], len(members))
        # Its neighbours may have taken the last licence or the memory, so its retry has none.
        self._alone.update(one for one in members if _has_failed(by_run[one]))
        stopped = [one for one in members if self._pass_on(one, by_run[one]) is Action.STOP]
        if left := [one for one in members if one not in stopped]:
            self._packs[run] = left
            return Shrink(stopped) if stopped else Action.CONTINUE
        del self._packs[run]
        return Action.STOP

    def on_lost(self, run: RunId, cause: str, blameless: bool = False, quiet: bool = False) -> None:
        if run in self._packs and not blameless:
            self._unpack(run, "its worker died")
            return
        for one in self._packs.pop(run, [run]):
            self._controller.on_lost(one, cause, blameless, quiet)

    def on_killed(self, run: RunId) -> None:
        if run in self._packs:
            self._unpack(run, "it hung")
        else:
            self._controller.on_killed(run)

    def poll(self, last_step: Callable[[RunId], float]) -> dict[RunId, Action]:
        actions = self._controller.poll(last_step)
        for name, members in self._packs.items() if actions else ():
            if own := [actions.pop(one) for one in members if one in actions]:
                actions[name] = Action.KILL if Action.KILL in own else own[0]
        return actions

    def interrupt(self, reason: str) -> None:
        self._controller.interrupt(reason)

    @property
    def _passengers(self) -> int:
        return sum(len(members) - 1 for members in self._packs.values())

    def _draw(self) -> Keyed | None:
        if (job := self._controller.next_job()) is None:
            return None
        key = pack_key(job.config) if job.resolved and job.run not in self._alone else None
        self._keys[job.run] = key
        self._sizes.drawn(key)
        return Keyed(job, key)

    def _mates(self, first: Job, key: str) -> list[Job]:
        def fits(one: Keyed) -> bool:
            same_terms = (one.job.workplace, one.job.deadline) == (first.workplace, first.deadline)
            return one.key == key and same_terms

        wanted = self._sizes.size(key) - 1
        mates = [one.job for one in self._held if fits(one)][:wanted]
        while len(mates) < wanted and self._may_draw(key, len(self._held) - len(mates), wanted):
            if (drawn := self._draw()) is None:
                break
            self._held.append(drawn)
            mates += [drawn.job] * fits(drawn)
        taken = {job.run for job in mates}
        self._held = [one for one in self._held if one.job.run not in taken]
        return mates

    def _may_draw(self, key: str, misses: int, wanted: int) -> bool:
        return self.wants_more and misses <= 2 * wanted and self._sizes.may_draw_ahead(key)

    def _pass_on(self, run: RunId, messages: Sequence[Message]) -> Action:
        if (key := self._keys[run]) and (report := find(Report, messages)):
            share = self._sizes.measure(key, run, report)
            messages = [replace(report, share=share) if one is report else one for one in messages]
        if (action := self._controller.on_messages(run, messages)) is Action.STOP:
            del self._keys[run]
        return action

    def _unpack(self, name: RunId, reason: str, for_good: bool = False) -> None:
        """No run is blamed. One that is at fault fails again, alone."""
        members = self._packs.pop(name)
        self._sizes.failed(self._keys[members[0]], 1 if for_good else len(members))
        self._alone.update(members)
        for run in members:
            self._controller.on_lost(
                run, f"its pack broke up: {reason}", blameless=True, quiet=True
            )
        if self.wants_more:
            runs = ", ".join(map(str, members))
            self._notify(f"The pack of trials {runs} broke up ({reason}). Each continues alone.")


def _has_failed(messages: Sequence[Message]) -> bool:
    return any(isinstance(one, Ended) and one.state == "failed" for one in messages)
