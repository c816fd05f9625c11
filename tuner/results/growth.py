"""Whether new limits, a new space or an enqueued trial give a study more to do."""

import math
from typing import Any

from tuner.results.record import StudyRecord
from tuner.results.trial_record import UNFINISHED
from tuner.space import SECTIONS

LIMITS = ("trials", "time_limit", "step_budget")


def grows(record: StudyRecord, changes: dict[str, Any]) -> bool:
    """Whether the search has more to do after `changes`, and after edits that came since its end.

    Asking again for what has been done already changes nothing.
    """
    if record.searched and any(
        trial.origin == "enqueued" and trial.state in UNFINISHED for trial in record.trials
    ):
        return True
    old, new = record.study | record.before_edits, record.study | changes
    more_time = bool((changes | record.before_edits).keys() & {"trials", "time_limit"})
    if more_time and any(trial.out_of_time for trial in record.trials):
        return True
    before, wanted = (study["trials"] or math.inf for study in (old, new))
    steps_before, steps = (study.get("step_budget") or math.inf for study in (old, new))
    # A step budget is never spent exactly, so a search that has one may only seem to have room.
    new_space = steps == math.inf and any(old.get(key) != new.get(key) for key in SECTIONS)
    more = (more_time and record.cut_short) or wanted > before or steps > steps_before or new_space
    return len(record.trials) < wanted and record.budgeted_steps < steps and more


def confirms_further(record: StudyRecord, changes: dict[str, Any]) -> bool:
    """Whether there is more time for a confirmation that the limit ended or left no room for."""
    has_time = "time_limit" in changes | record.before_edits
    if not (has_time and record.study.get("confirm") and record.best()):
        return False
    return record.confirmation is None or any(run.out_of_time for run in record.confirmation_runs)


def has_work(record: StudyRecord, changes: dict[str, Any]) -> bool:
    unfinished = not record.searched or record.state == "interrupted"
    return unfinished or grows(record, changes) or confirms_further(record, changes)
