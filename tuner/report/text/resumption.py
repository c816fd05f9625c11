"""Describes what `resume` restored."""

from typing import Any

from tuner.core import words
from tuner.report.text.summary import trial_counts
from tuner.results.record import StudyRecord
from tuner.results.trial_record import TrialRecord

MAX_NAMED = 10


def resumption_lines(record: StudyRecord, rungs: list[int]) -> list[str]:
    """Call it after the interrupted trials have been queued again."""
    lines = [f"Resuming {record.study['name']} in {record.folder}: {trial_counts(record)}."]
    if not record.searched:
        history = f"Restored the search's history of {words.counted(len(record.trials), 'trial')}"
        counts = [f"{sum(t.steps >= rung for t in record.trials)} at {rung:,}" for rung in rungs]
        at_rungs = f", and the scores at its rungs: {', '.join(counts)} steps" * bool(rungs)
        end = f"{trials} trials" if (trials := record.study["trials"]) else "the end of its budget"
        lines.append(f"{history}{at_rungs}. It continues to {end}.")
    waiting = [one for one in record.all_runs if one.state == "pending"]
    lines += [resume_line(one) for one in waiting[:MAX_NAMED]]
    if len(waiting) > MAX_NAMED:
        lines.append(f"{len(waiting) - MAX_NAMED} more are waiting to resume.")
    return lines


def resume_line(trial: TrialRecord) -> str:
    if not trial.checkpoints:
        return f"Trial {trial.key} has no checkpoint, and trains from the start."
    return f"Trial {trial.key} resumes from its checkpoint at step {trial.saved_steps:,}."


def restoration(restored: dict[str, Any]) -> str:
    text = f"resumed from step {restored['steps']:,}"
    if restored["problem"]:
        text += f", as {restored['problem']}"
    if restored["restarted"]:
        episodes = words.counted(restored["restarted"], "episode")
        text += f"; its environment could not be restored, so {episodes} restarted"
    return text


def restoration_notice(trial: TrialRecord) -> str | None:
    """A notice if the trial's latest restoration used an older checkpoint or restarted episodes."""
    latest = trial.restorations[-1]
    inexact = latest["problem"] or latest["restarted"]
    return f"Trial {trial.key} {restoration(latest)}." if inexact else None
