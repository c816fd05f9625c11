"""What was restored, in words."""

from typing import Any

from tuner.core import words
from tuner.report.text.summary import tally
from tuner.results.record import StudyRecord
from tuner.results.trial_record import TrialRecord

MAX_NAMED = 10


def resumption_lines(record: StudyRecord, rungs: list[int]) -> list[str]:
    """For a study whose interrupted trials have just been queued again."""
    lines = [f"Resuming {record.study['name']} in {record.folder}: {tally(record)}."]
    if not record.searched:
        history = f"Restored the search's history of {words.counted(len(record.trials), 'trial')}"
        counts = [f"{sum(t.steps >= rung for t in record.trials)} at {rung:,}" for rung in rungs]
        at_rungs = f", and the scores at its rungs: {', '.join(counts)} steps" * bool(rungs)
        lines.append(f"{history}{at_rungs}. It goes on to {record.study['trials']} trials.")
    waiting = [one for one in (*record.trials, *record.confirmation_runs) if one.state == "pending"]
    lines += [resume_line(one) for one in waiting[:MAX_NAMED]]
    if len(waiting) > MAX_NAMED:
        lines.append(f"So do {len(waiting) - MAX_NAMED} more.")
    return lines


def resume_line(trial: TrialRecord) -> str:
    if not trial.checkpoints:
        return f"Trial {trial.key} has no checkpoint, and trains from its start."
    return f"Trial {trial.key} goes on from its checkpoint at step {trial.saved_steps:,}."


def restoration(restored: dict[str, Any]) -> str:
    text = f"went on from step {restored['steps']:,}"
    if restored["problem"]:
        text += f", as {restored['problem']}"
    if restored["restarted"]:
        episodes = words.counted(restored["restarted"], "episode")
        text += f"; its environment could not be restored, so {episodes} restarted"
    return text


def restoration_notice(trial: TrialRecord) -> str | None:
    """Of its latest restoration, if that did not go as announced."""
    latest = trial.restorations[-1]
    flawed = latest["problem"] or latest["restarted"]
    return f"Trial {trial.key} {restoration(latest)}." if flawed else None
