"""Reopens a stopped or finished search, with the keys that `resume` changes."""

from functools import partial
from itertools import count
from typing import Any

from tuner.core import words
from tuner.core.errors import InputError
from tuner.results.events import ConfirmationExtended, Requeued, SearchResumed
from tuner.results.growth import confirms_further, grows
from tuner.results.record import StudyRecord
from tuner.results.recorder import Recorder
from tuner.study.schema.confirm import ConfirmConfig


def with_implied_changes(record: StudyRecord, changes: dict[str, Any]) -> dict[str, Any]:
    """A study that grows is confirmed again, at least as thoroughly as before."""
    confirm, is_growing = record.study.get("confirm"), grows(record, changes)
    if record.searched and not is_growing and changes.get("confirm", confirm) != confirm:
        again = words.command("confirm", record.folder)
        raise InputError(f"confirm: the search is over, so it cannot be changed. Use: {again}")
    if is_growing and not confirm and (last := record.confirmed_sizes()):
        changes = {"confirm": last} | changes
    if is_growing:
        refuse_without_room(record, changes)
    return changes


def refuse_without_room(record: StudyRecord, changes: dict[str, Any]) -> None:
    """Growing discards the confirmation, so the step budget must hold more than a new one."""
    study = record.study | changes
    if not (record.searched and study.get("step_budget")):
        return
    if (needed := step_budget_to_grow(record, study, record.budgeted_steps)) > study["step_budget"]:
        raise InputError(
            "step_budget: leaves no room for another trial, as the winner must then be chosen "
            f"again. Raise it to {needed:,} or more."
        )


def step_budget_to_grow(record: StudyRecord, study: dict[str, Any], spent: int) -> int:
    """The least, from the study's own on, with room for a trial and a new choice of the winner."""
    if not study.get("confirm"):
        return int(study["step_budget"])
    confirm, run = ConfirmConfig(**study["confirm"]), record.steps_per_run
    budgets = count(int(study["step_budget"]), run)
    race = partial(confirm.race_within, seeds=study["seeds"], has_baseline=record.has_baseline)
    least = spent + (study["seeds"] - 1) * run
    return next(steps for steps in budgets if steps - race(steps / run) * run > least)


def reopen(recorder: Recorder, changes: dict[str, Any]) -> None:
    record = recorder.record
    stopped_early = record.state == "failed" and not record.searched
    recorder.reopen()
    # A search that continues may find better trials, so its winner is open again.
    if grows(record, changes) if record.searched else record.confirmation:
        recorder.write(SearchResumed())
    elif record.confirmation and confirms_further(record, changes):
        recorder.write(ConfirmationExtended())
    apply_changes(recorder, changes)
    for trial in record.trials if stopped_early else ():
        if trial.state == "failed":  # their shared fault may be fixed by now
            recorder.write(Requeued(trial.key))


def apply_changes(recorder: Recorder, changes: dict[str, Any]) -> None:
    """Checkpoints reach a new `storage`, or a copy's own place, before the journal names it."""
    from tuner.engine.checkpoints import CheckpointManager

    record = recorder.record
    old, new = (
        CheckpointManager(record, s.get("storage")) for s in (record.study, record.study | changes)
    )
    new.fetch()
    recorder.change(changes)
    if old.address != new.address:
        old.sweep(unfinished_too=True)
