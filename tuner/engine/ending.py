"""Why a study stops before its end, or ends with no winner."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from trainables.common.messages import NOTHING_READ, OUT_OF_TIME
from trainables.common.objective import EVALUATED
from tuner.results.events import StopState
from tuner.results.record import StudyRecord
from tuner.results.trial_record import TrialRecord

MAX_FIRST_FAILURES, MAX_UNSCORED = 5, 3


class Halt(NamedTuple):
    """A stop after which `resume` continues."""

    state: StopState
    reason: str
    traceback: str | None = None


def fail_fast(record: StudyRecord, first_trial: int) -> Halt | None:
    """Stops a search whose first trials, counted from `first_trial`, show that none can win."""
    trials = record.trials
    unread = next((trial for trial in trials if trial.reason == NOTHING_READ), None)
    if unread and all(trial.score is None for trial in trials):
        return Halt("failed", NOTHING_READ, unread.traceback)
    completed = [trial for trial in trials if trial.state == "completed"]
    if len(completed) >= MAX_UNSCORED and all(trial.score is None for trial in trials):
        return Halt("failed", _why_no_score(record))
    first = trials[first_trial:][:MAX_FIRST_FAILURES]
    if completed or len(first) < MAX_FIRST_FAILURES or not _failed_alike(first):
        return None
    same = f"the first {MAX_FIRST_FAILURES} trials all failed the same way"
    return Halt("failed", f"{same}: {first[0].reason}", first[0].traceback)


def all_failed(record: StudyRecord) -> Halt | None:
    trials = record.trials
    if trials and all(trial.state == "failed" for trial in trials):
        return Halt("failed", why_no_winner(record, False), trials[0].traceback)
    return None


def why_no_winner(record: StudyRecord, out_of_time: bool) -> str:
    trials = record.trials
    if trials and all(trial.state in ("failed", "diverged") for trial in trials):
        return f"every trial failed or diverged; trial 0: {trials[0].reason}"
    if out_of_time:
        return f"{OUT_OF_TIME} before any trial had a score. Raise time_limit"
    return _why_no_score(record)


def _why_no_score(record: StudyRecord) -> str:
    if record.is_script:
        return f"no trial that can win has a finite {record.objective.metric}"
    metric, own = record.objective.metric, record.study.get("metrics") or {}
    if metric == "success_rate":
        return "no trial has a score. The environment must end episodes with info['is_success']"
    if definition := own.get(metric.removeprefix(EVALUATED)):
        key = definition["info"]
        return f"no trial has a value for {metric}. Episodes must end, with finite info[{key!r}]"
    return (
        "no trial that can win has finished an episode. Raise steps, add a time limit with the "
        "wrapper TimeLimit, or set objective: eval_return"
    )


def _failed_alike(trials: Sequence[TrialRecord]) -> bool:
    """Ignores numbers in the reasons, as they may differ with the configuration."""
    reasons = {re.sub(r"\d+", "", trial.reason or "") for trial in trials}
    return len(reasons) == 1 and all(trial.state == "failed" for trial in trials)
