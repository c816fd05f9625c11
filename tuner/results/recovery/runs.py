"""Puts back the lost events of a confirmation: its plan and its runs."""

from collections import defaultdict
from typing import Any

from tuner.results.journal import Event
from tuner.results.recovery import remains, trials
from tuner.results.recovery.replay import Replay, Unrecoverable
from tuner.results.trial_record import ACTIVE_STATES


def align_runs(replay: Replay, event: Event) -> None:
    """Runs are numbered by their order, so a lost one would shift all that follow."""
    record = replay.record
    if replay.last_gap > replay.last_run or replay.lacks_a_run:
        number = len(record.confirmation_runs)
        while (found := remains.retrial(record, number)) != (event["of"], event["seed"]):
            if found is None and replay.lacks_a_run:
                raise Unrecoverable
            if found is None:
                number = 0
                break
            number += 1
        restore_runs(replay, number)
    _restore_plan(replay, event["seed"])
    replay.last_run = replay.place


def runs_named(replay: Replay, evidence: dict[str, Any]) -> int:
    """How many runs there must be, for the evidence to have all of its seeds."""
    if (plan := replay.record.confirmation) is None:
        return 0
    parts = filter(None, [evidence, evidence["baseline"], *evidence["candidates"]])
    named = {(one["trial"], seed) for one in parts for seed in one["seeds"] + one["failed_seeds"]}
    return plan.first_run + sum(seed in plan.choosing + plan.publishing for _, seed in named)


def restore_runs(replay: Replay, total: int) -> None:
    record = replay.record
    while (number := len(record.confirmation_runs)) < total:
        if not (found := remains.retrial(record, number)):
            raise Unrecoverable
        of, seed = found
        purpose = "publishing" if seed in _restore_plan(replay, seed) else "choosing"
        what = f"run c{number}, from its config.yaml"
        replay.restore(what, "retrial", of=of, seed=seed, purpose=purpose)


def _restore_plan(replay: Replay, seed: int) -> list[int]:
    """Makes sure of an open confirmation that has `seed`. Returns its seeds for publishing."""
    record, plan = replay.record, replay.record.confirmation
    if plan and seed in (*plan.choosing, *plan.publishing):
        if plan.concluded:
            replay.restore("that the confirmation went on", "extended")
        return plan.publishing
    trials.search_is_over(replay)
    later, found = [], None
    for event in replay.of_kind("retrial", "confirmed", "confirming", start=replay.place):
        if event["event"] != "retrial":
            found = event.get("evidence", {"candidates": [], "seeds": [], "failed_seeds": []})
            break
        later.append(event)
    if found is None:  # what it had yet to run is unknown, so it is planned anew
        raise Unrecoverable
    seeds = defaultdict(list, publishing=found["seeds"] + found["failed_seeds"])
    for part in found["candidates"]:
        seeds["choosing"] += part["seeds"] + part["failed_seeds"]
    for run in later:
        seeds[run["purpose"]].append(run["seed"])
    candidates = [part["trial"] for part in found["candidates"]]
    baseline = next((one for one in candidates if record.trials[one].origin == "baseline"), None)
    fields = {key: list(dict.fromkeys(seeds[key])) for key in ("choosing", "publishing")}
    what = "the plan of a confirmation"
    replay.restore(what, "confirming", candidates=candidates, baseline=baseline, **fields)
    return fields["publishing"]


def end_runs(replay: Replay) -> None:
    plan = replay.record.confirmation
    for run in replay.record.confirmation_runs[plan.first_run :] if plan else ():
        if run.state in ACTIVE_STATES and (
            replay.is_old or replay.gap_since(replay.last_seen, run)
        ):
            replay.doubts.setdefault(run.key, {"steps": 0, "end": None})
