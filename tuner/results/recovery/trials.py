"""Rebuilds the lost events of a search, and finds the trials that may have lost a result."""

from itertools import pairwise

from tuner.results import events
from tuner.results.events import End, Event, Redo
from tuner.results.recovery import from_files, lost_reports
from tuner.results.recovery.replay import Replay
from tuner.results.trial_record import ACTIVE_STATES, TrialRecord


def check_event(replay: Replay, trial: TrialRecord, event: events.RunEvent) -> None:
    """Looks for signs that one of `trial`'s events before this one was lost."""
    after_gap = replay.gap_since(replay.last_report, trial)
    match event:
        case events.Started() if trial.state == "paused" and not trial.interrupted:
            replay.restore(f"the promotion of trial {trial.key}", events.Promoted(trial.key))
        case events.Reported(steps=steps):
            alike = replay.intervals[repr(trial.config.get("env"))]
            if not trial.steps:
                alike.update(pairwise([0, *replay.reported[trial.key]]))
            skipped = replay.unnumbered and lost_reports.is_skipped(trial, steps, alike)
            if skipped or (after_gap and lost_reports.was_due(trial, steps)):
                _retrain(replay, trial)
            if trial.key in replay.from_the_start:
                replay.doubts[trial.key] = Redo(steps)
        case events.Promoted() if trial.key in replay.from_the_start:
            replay.doubts[trial.key] = Redo(trial.steps + 1)
        case events.Checkpointed() if after_gap:
            if lost_reports.was_due(trial, event.steps + lost_reports.report_every(trial.config)):
                _retrain(replay, trial)
        case events.Ended(state=state, reason=reason, rung=rung):
            _check_end(replay, trial, End(state, reason, rung), after_gap)


def _check_end(replay: Replay, trial: TrialRecord, end: End, after_gap: bool) -> None:
    if end.state == "completed":
        lacks_a_report = not lost_reports.has_final_report(trial, replay.record.objective)
        redo = Redo(trial.config["steps"] + 1)
    elif end.rung is not None:
        lacks_a_report, redo = trial.steps < end.rung, Redo(max(trial.steps, end.rung), end)
    else:  # a trial that failed will fail again by itself, before its next report
        failed = end.state in ("failed", "diverged")
        lacks_a_report, redo = after_gap, Redo(trial.steps + failed, end)
    if lacks_a_report and (after_gap or (replay.unnumbered and trial.began)):
        replay.from_the_start.add(trial.key)
    if trial.key in replay.from_the_start:
        replay.doubts[trial.key] = redo


def _retrain(replay: Replay, trial: TrialRecord) -> None:
    replay.from_the_start.add(trial.key)
    replay.doubts[trial.key] = Redo(trial.steps)


def restore_completion(replay: Replay, following: Event | None) -> None:
    """Rebuilds `Ended`, which directly follows a final report unless the driver died there."""
    last, record = replay.out[-1], replay.record
    if not (isinstance(last, events.Reported | events.Checkpointed) and record.is_search):
        return
    trial = record.find(last.run)
    if replay.final_event[trial.key] >= replay.place or trial.metrics.get("eval_return") is None:
        return
    continued = following is not None and not isinstance(following, events.Reopened)
    if isinstance(following, events.Stopped):
        continued = following.state == "finished"
    is_lost = replay.gap_since(replay.last_seen, trial) or (replay.unnumbered and continued)
    if is_lost and lost_reports.has_final_report(trial, record.objective):
        reason = "trained for all of its steps"
        if trial.steps < trial.config["steps"]:
            reason = f"reached the target score of {trial.config['target_score']:g}"
        _restore_end(replay, trial, End("completed", reason))


def _restore_end(replay: Replay, trial: TrialRecord, end: End) -> None:
    _check_end(replay, trial, end, after_gap=False)
    replay.restore(f"the end of trial {trial.key}", events.Ended(trial.key, *end))


def end_trials(replay: Replay, search_end: events.SearchEnded | None) -> None:
    """The search is over, so any trial that has not ended has lost that event."""
    if replay.last_gap >= 0:
        later = replay.of_kind(events.TrialAdded, replay.place)
        restore_trials(replay, later[0].run if later else None)
    for trial in replay.record.trials:
        after_gap = replay.gap_since(replay.last_seen, trial)
        continues = replay.final_event.get(trial.key, -1) > replay.place
        if continues or not (after_gap or replay.unnumbered):
            continue
        if trial.state == "paused" and not trial.interrupted:
            if search_end and (replay.unnumbered or not search_end.cut_short):
                _restore_end(replay, trial, trial.never_promoted())
        elif trial.state in ACTIVE_STATES or (trial.interrupted and after_gap):
            replay.doubts.setdefault(trial.key, Redo())


def restore_search_resumed(replay: Replay) -> None:
    if replay.record.searched or replay.record.confirmation:
        replay.restore("that the search went on", events.SearchResumed())


def restore_search_ended(replay: Replay) -> None:
    """Only `tuner confirm` confirms before the search's end, and it reopens the study first."""
    record, reopened = replay.record, isinstance(replay.out[-1], events.Reopened | events.Stopped)
    if record.searched or record.confirmation or reopened:
        return
    if replay.unnumbered and any(one.state in ACTIVE_STATES for one in record.trials):
        return
    cut_short = bool(record.study.get("time_limit")) and len(record.trials) < record.study["trials"]
    end_trials(replay, ended := events.SearchEnded(cut_short, [], {}))
    replay.restore("the end of the search, without its advice", ended)


def restore_trials(replay: Replay, total: int | None) -> None:
    """Rebuilds trials until there are `total`, or as many as the folder has."""
    while total is None or len(replay.record.trials) < total:
        searched = {name for event in replay.of_kind(events.TrialAdded) for name in event.searched}
        if not (added := from_files.next_trial(replay.record, searched)):
            return
        replay.restore(f"trial {added.run}, from its config.yaml", added)
