"""Checks requests to enqueue a trial or to edit the study, and gives the events that do so."""

from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from trainables.common.settings import SettingError
from tuner.core.errors import InputError
from tuner.engine import resuming
from tuner.engine.budget import has_steps_for
from tuner.engine.proposals import Proposer, trial_added
from tuner.engine.steering.enqueued import enqueued_trial
from tuner.engine.steering.inbox import Handler
from tuner.engine.versioning import StudyCode
from tuner.results import events
from tuner.results.events import Command, Request
from tuner.results.growth import LIMITS, grows
from tuner.results.record import StudyRecord
from tuner.study.checks.unused_keys import unused_dimensions
from tuner.study.editing import in_full, read_edit, refuse_text_for_numbers
from tuner.study.plan import Plan, replan
from tuner.study.reload import edited_study, reload_study, with_limits
from tuner.study.study import Study

STOP_FIRST = " If trials share the memory, you can stop the study, repeat this, and resume."


class Editor:
    def __init__(
        self,
        record: StudyRecord,
        code: StudyCode | None,
        memory: Callable[[], float],
        running: tuple[Study, Plan] | None = None,
    ) -> None:
        """`memory` gives the bytes that a trial can have.

        A study that is not `running` is loaded only if a request needs its code.
        """
        self._record, self._code, self._memory, self._loaded = record, code, memory, running
        self._advice = STOP_FIRST if running else ""
        self.handlers: dict[Command, Handler] = {"enqueue": self._enqueue, "edit": self._edit}

    def current(self) -> tuple[Study, Plan]:
        """The study with all of its edits."""
        if self._loaded is None:
            if self._code:
                self._code.restore()
            with self._code.loading() if self._code else nullcontext():
                self._loaded = reload_study(self._record, {}, self._import_paths)
        return with_limits(self._loaded[0], self._record.study), self._loaded[1]

    @property
    def _import_paths(self) -> list[Path]:
        return self._code.import_paths if self._code else self._record.import_paths

    def _settings_of(self, request: Request) -> list[str]:
        settings = in_full(self._record, request["settings"])
        refuse_text_for_numbers(self._record, settings)
        return settings

    def _enqueue(self, request: Request) -> list[events.Event]:
        record, (study, plan) = self._record, self.current()
        self._refuse_without_steps(study)
        proposer, added = Proposer(study, plan.scheduler.rungs, record), list[events.Event]()
        number = len(record.trials)
        if not number and study.baseline and (baseline := proposer.suggest(plan.trials)):
            added.append(trial_added(study, plan, number, baseline))  # it is always trial 0
        number += len(added)
        settings = self._settings_of(request)
        proposal, others = enqueued_trial(record, study, settings, proposer.draws(plan.trials))
        self._refuse_if_too_large(proposal.probed.memory_bytes)
        event = trial_added(study, plan, number, proposal)
        event.searched, event.request = event.searched | others, request | {"trial": number}
        return [*added, event]

    def _edit(self, request: Request) -> list[events.Event]:
        record, settings = self._record, self._settings_of(request)
        changes, loaded = read_edit(record, settings), self._loaded
        if changes.keys() - LIMITS:
            before, plan = self.current()
            study = edited_study(record, changes, settings, self._import_paths)
            _refuse_unused_keys(before, study)
            loaded = study, replan(plan, study)
            self._refuse_if_too_large(loaded[1].memory_bytes)
            if study.settings.search.exhaustive:
                changes = _for_the_whole_grid(record, before, study) | changes
        if grows(record, changes):
            resuming.refuse_without_room(record, changes)
        self._loaded = loaded
        return [events.Changed(changes, request=request)]

    def _refuse_without_steps(self, study: Study) -> None:
        resuming.refuse_without_room(self._record, {})
        if not has_steps_for(self._record, study.search_steps, study.steps_per_trial):
            raise InputError("step_budget: leaves no room for another trial. Raise it with edit.")

    def _refuse_if_too_large(self, needed: float) -> None:
        offered = max(self._memory(), self.current()[1].memory_bytes)
        if needed > offered:
            raise InputError(
                f"params: a trial would need {needed / 1e9:,.1f} GB of memory, and can have "
                f"{offered / 1e9:,.1f} GB. Lower buffer_size, n_envs or the networks' size."
                + self._advice
            )


def _refuse_unused_keys(before: Study, study: Study) -> None:
    known = {path for path, _ in unused_dimensions(before)}
    unused = [(path, why) for path, why in unused_dimensions(study) if path not in known]
    if problems := [
        SettingError(at, f"has no effect: {why.partition(': ')[2]}") for at, why in unused
    ]:
        raise study.document.error(problems)


def _for_the_whole_grid(record: StudyRecord, before: Study, study: Study) -> dict[str, Any]:
    """A grid that was to be tried in full still is."""
    begun = sum(trial.origin != "enqueued" for trial in record.trials)
    old, new = (begun + Proposer(one, (), record).untried_on_the_grid() for one in (before, study))
    is_whole = (record.study["trials"] or old) >= old
    return {"trials": new} if is_whole and record.study["trials"] else {}
