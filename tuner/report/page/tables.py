"""The rows of the page's tables of trials, tracebacks and cost."""

from collections import defaultdict
from typing import NamedTuple

from tuner.results.record import StudyRecord

MAX_TRACEBACK, MAX_TRACEBACKS_TOTAL = 4000, 200_000  # characters


def tracebacks(record: StudyRecord) -> tuple[list[tuple[str, list[str]]], int]:
    """Each distinct traceback with the keys of its trials, and how many more did not fit."""
    keys = defaultdict(list)
    for trial in record.all_runs:
        if trial.traceback:
            keys[trial.traceback.rstrip()].append(str(trial.key))
    shown, room = [], MAX_TRACEBACKS_TOTAL
    for text in keys:
        tail = text if len(text) <= MAX_TRACEBACK else f"…{text[-MAX_TRACEBACK:]}"
        if (room := room - len(tail)) >= 0:
            shown.append((tail, keys[text]))
    return shown, len(keys) - len(shown)


class Cost(NamedTuple):
    runs: int
    steps: int
    seconds: float


def cost_by_state(record: StudyRecord) -> dict[str, Cost]:
    """What the trials in each state took, and what confirmation and ablation took."""
    groups = defaultdict(list)
    for trial in record.all_runs:
        groups[trial.state if trial.of is None else trial.stage].append(trial)
    return {
        name: Cost(len(runs), sum(r.steps * r.models for r in runs), sum(r.seconds for r in runs))
        for name, runs in groups.items()
    }


def steps_saved_by_pruning(record: StudyRecord) -> int:
    pruned = (trial for trial in record.trials if trial.state == "pruned")
    return sum((record.study["steps"] - trial.steps) * trial.models for trial in pruned)
