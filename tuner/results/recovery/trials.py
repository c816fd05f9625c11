"""Puts back the lost events of a search, and finds the trials that may have lost a result."""

from itertools import chain

from tuner.results.journal import Event
from tuner.results.recovery import lost_reports, remains
from tuner.results.recovery.replay import Replay
from tuner.results.trial_record import ACTIVE_STATES, TrialRecord


def check_event(replay: Replay, trial: TrialRecord, event: Event) -> None:
    kind, exposed = event["event"], replay.gap_since(replay.last_report, trial)
    if kind == "started" and trial.state == "paused" and not trial.interrupted:
        replay.restore(f"the promotion of trial {trial.key}", "promoted", trial=trial.key)
    elif kind == "report":
        steps, everyone = (
            event["steps"],
            chain(replay.record.trials, replay.record.confirmation_runs),
        )
        env = trial.config.get("env")
        alike = (replay.reported[one.key] for one in everyone if one.config.get("env") == env)
        skipped = replay.is_old and lost_reports.is_skipped(trial, steps, alike)
        if skipped or (exposed and lost_reports.was_due(trial, steps)):
            _train_again(replay, trial)
    elif kind == "checkpoint" and exposed:
        next_report = event["steps"] + lost_reports.report_every(trial.config)
        if lost_reports.was_due(trial, next_report):
            _train_again(replay, trial)
    elif kind == "ended":
        _check_the_end(replay, trial, event, exposed)
    if trial.key in replay.from_the_start and kind in ("report", "promoted"):
        replay.doubts[trial.key] = {"steps": event.get("steps", trial.steps + 1), "end": None}


def _check_the_end(replay: Replay, trial: TrialRecord, event: Event, exposed: bool) -> None:
    state, rung = event["state"], lost_reports.rung_in(event["reason"])
    if state == "completed":
        lacks_one, steps = not lost_reports.has_final_report(trial), trial.config["steps"] + 1
    elif rung is not None:
        lacks_one, steps = trial.steps < rung, max(trial.steps, rung)
    else:  # one that failed does so again by itself, before a report that it never made
        lacks_one, steps = exposed, trial.steps + (state in ("failed", "diverged"))
    if lacks_one and (exposed or (replay.is_old and trial.began)):
        _train_again(replay, trial)
    if trial.key in replay.from_the_start:
        end = None if state == "completed" else [state, event["reason"]]
        replay.doubts[trial.key] = {"steps": steps, "end": end}


def _train_again(replay: Replay, trial: TrialRecord) -> None:
    replay.from_the_start.add(trial.key)
    replay.doubts[trial.key] = {"steps": trial.steps, "end": None}


def complete_those_done(replay: Replay, coming: Event | None) -> None:
    """A trial's `ended` follows its final report at once, unless the driver dies there."""
    last = replay.out[-1]
    if last["event"] not in ("report", "checkpoint") or not replay.record.is_search:
        return
    trial = replay.record.find(last["trial"])
    went_on = coming is not None and coming["event"] != "reopened"
    if coming and coming["event"] == "stopped":
        went_on = coming["state"] == "finished"
    is_lost = replay.gap_since(replay.last_seen, trial) or (replay.is_old and went_on)
    is_its_last = replay.last_of[trial.key] < replay.place
    evaluated = trial.metrics.get("eval_return") is not None
    if is_lost and is_its_last and evaluated and lost_reports.has_final_report(trial):
        reason = "trained for all of its steps"
        if trial.steps < trial.config["steps"]:
            reason = f"reached the target score of {trial.config['target_score']:g}"
        _restore_end(replay, trial, "completed", reason)


def _restore_end(replay: Replay, trial: TrialRecord, state: str, reason: str) -> None:
    end = {"trial": trial.key, "state": state, "reason": reason}
    _check_the_end(replay, trial, end, exposed=False)
    replay.restore(f"the end of trial {trial.key}", "ended", **end)


def end_trials(replay: Replay, closing: Event) -> None:
    """The search is over, so each of its trials had ended."""
    if replay.last_gap >= 0:
        later = replay.of_kind("trial", start=replay.place)
        restore_trials(replay, later[0]["trial"] if later else None)
    for trial in replay.record.trials:
        exposed = replay.gap_since(replay.last_seen, trial)
        if replay.last_of.get(trial.key, -1) > replay.place or not (exposed or replay.is_old):
            continue
        if trial.state == "paused" and not trial.interrupted:
            if closing["event"] == "searched" and (replay.is_old or not closing["cut_short"]):
                _restore_end(replay, trial, "pruned", f"{trial.reason}, and it was never promoted")
        elif trial.state in ACTIVE_STATES or (trial.interrupted and exposed):
            replay.doubts.setdefault(trial.key, {"steps": 0, "end": None})


def search_goes_on(replay: Replay) -> None:
    if replay.record.searched or replay.record.confirmation:
        replay.restore("that the search went on", "searching")


def search_is_over(replay: Replay) -> None:
    """Only `confirm` begins before the search's end, and it reopens the study first."""
    record, before = replay.record, replay.out[-1]["event"]
    if record.searched or record.confirmation or before in ("reopened", "stopped"):
        return
    if replay.is_old and any(one.state in ACTIVE_STATES for one in record.trials):
        return
    cut_short = bool(record.study.get("time_limit")) and (
        len(record.trials) < record.study["trials"]
    )
    fields: Event = {"cut_short": cut_short, "warnings": [], "bounds": {}}
    end_trials(replay, {"event": "searched"} | fields)
    replay.restore("the end of the search, without its advice", "searched", **fields)


def restore_trials(replay: Replay, total: int | None) -> None:
    """Up to `total` in all, or as many as the folder has."""
    record = replay.record
    while total is None or len(record.trials) < total:
        searched = {name for event in replay.of_kind("trial") for name in event["searched"]}
        if not (fields := remains.trial(record, searched)):
            return
        replay.restore(f"trial {fields['trial']}, from its config.yaml", "trial", **fields)
