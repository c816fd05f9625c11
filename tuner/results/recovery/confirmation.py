"""Rebuilds the lost events of a confirmation: its plan and its runs."""

from collections import defaultdict
from typing import Any

from tuner.results import events
from tuner.results.recovery import from_files, trials
from tuner.results.recovery.replay import Replay, Unrecoverable
from tuner.results.trial_record import ACTIVE_STATES


def align_runs(replay: Replay, event: events.ConfirmationRunAdded) -> None:
    """Rebuilds the runs before `event`. They are numbered in order, so a loss shifts the rest."""
    if replay.last_gap > replay.last_run or replay.lacks_a_run:
        number, wanted = len(replay.record.confirmation_runs), (event.of, event.seed)
        while (found := from_files.confirmation_run(replay.record, number)) not in (wanted, None):
            number += 1
        if found:
            restore_runs(replay, number)
        elif replay.lacks_a_run:
            raise Unrecoverable
    _restore_plan(replay, event.seed)
    replay.last_run = replay.place


def count_runs(replay: Replay, evidence: dict[str, Any]) -> int:
    """How many runs there must be for `evidence` to have all of its seeds."""
    if (plan := replay.record.confirmation) is None:
        return 0
    parts = filter(None, [evidence, evidence["baseline"], *evidence["candidates"]])
    named = {(one["trial"], seed) for one in parts for seed in one["seeds"] + one["failed_seeds"]}
    return (
        len(replay.record.confirmation_runs)
        - len(plan.runs)
        + sum(seed in plan.choosing + plan.publishing for _, seed in named)
    )


def restore_runs(replay: Replay, total: int) -> None:
    while (number := len(replay.record.confirmation_runs)) < total:
        if not (found := from_files.confirmation_run(replay.record, number)):
            raise Unrecoverable
        of, seed = found
        purpose = "publishing" if seed in _restore_plan(replay, seed) else "choosing"
        added = events.ConfirmationRunAdded(of, seed, purpose)
        replay.restore(f"run c{number}, from its config.yaml", added)


def _restore_plan(replay: Replay, seed: int) -> list[int]:
    """Ensures that a confirmation with `seed` is open, and returns its publishing seeds."""
    record, plan = replay.record, replay.record.confirmation
    if plan and seed in (*plan.choosing, *plan.publishing):
        if plan.concluded:
            replay.restore("that the confirmation went on", events.ConfirmationExtended())
        return plan.publishing
    trials.restore_search_ended(replay)
    later: dict[str, list[int]] = defaultdict(list)
    found: dict[str, Any] = {"candidates": [], "seeds": [], "failed_seeds": []}
    for event in replay.entries[replay.place :]:
        if isinstance(event, events.ConfirmationRunAdded):
            later[event.purpose].append(event.seed)
        elif isinstance(event, events.Confirmed | events.ConfirmationPlanned):
            found = event.evidence if isinstance(event, events.Confirmed) else found
            break
    else:  # its remaining runs are unknown, so it must be planned again
        raise Unrecoverable
    choosing = [seed for one in found["candidates"] for seed in one["seeds"] + one["failed_seeds"]]
    choosing = list(dict.fromkeys(choosing + later["choosing"]))
    publishing = list(dict.fromkeys(found["seeds"] + found["failed_seeds"] + later["publishing"]))
    candidates = [one["trial"] for one in found["candidates"]]
    baseline = next((one for one in candidates if record.trials[one].origin == "baseline"), None)
    planned = events.ConfirmationPlanned(candidates, baseline, choosing, publishing)
    replay.restore("the plan of a confirmation", planned)
    return publishing


def doubt_unfinished_runs(replay: Replay) -> None:
    plan = replay.record.confirmation
    for run in plan.runs if plan else ():
        may_be_lost = replay.unnumbered or replay.gap_since(replay.last_seen, run)
        if run.state in ACTIVE_STATES and may_be_lost:
            replay.doubts.setdefault(run.key, events.Redo())
