"""What a stopped or finished search has left to do, given the keys that `resume` changes."""

import math
from functools import partial
from itertools import count
from typing import Any

from tuner.core import words
from tuner.core.errors import InputError
from tuner.results.events import ConfirmationExtended, Requeued, SearchResumed
from tuner.results.record import StudyRecord
from tuner.results.recorder import Recorder
from tuner.study.schema.confirm import ConfirmConfig


def with_implied_changes(record: StudyRecord, changes: dict[str, Any]) -> dict[str, Any]:
    """A study that grows is confirmed again, at least as thoroughly as before."""
    confirm, grows = record.study.get("confirm"), _grows(record, changes)
    if record.searched and not grows and changes.get("confirm", confirm) != confirm:
        again = words.command("confirm", record.folder)
        raise InputError(f"confirm: the search is over, so it cannot be changed. Use: {again}")
    if grows and not confirm and (last := record.confirmed_sizes()):
        changes = {"confirm": last} | changes
    if grows and record.searched:
        _refuse_without_room(record, record.study | changes)
    return changes


def _refuse_without_room(record: StudyRecord, study: dict[str, Any]) -> None:
    """Growing discards the confirmation, so the step budget must hold more than a new one."""
    if not study.get("step_budget") or not study.get("confirm"):
        return
    confirm, run = ConfirmConfig(**study["confirm"]), record.steps_per_run
    budgets = count(study["step_budget"], run)
    race = partial(confirm.race_within, seeds=study["seeds"], has_baseline=record.has_baseline)
    least = record.budgeted_steps + (study["seeds"] - 1) * run
    needed = next(steps for steps in budgets if steps - race(steps / run) * run > least)
    if needed > study["step_budget"]:
        raise InputError(
            "step_budget: leaves no room for another trial, as the winner must then be chosen "
            f"again. Raise it to {needed:,} or more."
        )


def has_work(record: StudyRecord, changes: dict[str, Any]) -> bool:
    unfinished = not record.searched or record.state == "interrupted"
    return unfinished or _grows(record, changes) or _confirms_further(record, changes)


def reopen(recorder: Recorder, changes: dict[str, Any]) -> None:
    record = recorder.record
    stopped_early = record.state == "failed" and not record.searched
    recorder.reopen()
    # A search that continues may find better trials, so its confirmation no longer holds.
    if _grows(record, changes) if record.searched else record.confirmation:
        recorder.write(SearchResumed())
    elif record.confirmation and _confirms_further(record, changes):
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


def _grows(record: StudyRecord, changes: dict[str, Any]) -> bool:
    """Asking again for what has been done already changes nothing."""
    before, wanted = (
        study["trials"] or math.inf for study in (record.study, record.study | changes)
    )
    more_time = bool(changes.keys() & {"trials", "time_limit"})
    if more_time and any(trial.out_of_time for trial in record.trials):
        return True
    steps_before, steps = (
        study.get("step_budget") or math.inf for study in (record.study, record.study | changes)
    )
    more = (more_time and record.cut_short) or wanted > before or steps > steps_before
    return len(record.trials) < wanted and record.budgeted_steps < steps and more


def _confirms_further(record: StudyRecord, changes: dict[str, Any]) -> bool:
    """Whether there is more time for a confirmation that the limit ended or left no room for."""
    if "time_limit" not in changes or not (record.study.get("confirm") and record.best()):
        return False
    return record.confirmation is None or any(run.out_of_time for run in record.confirmation_runs)
