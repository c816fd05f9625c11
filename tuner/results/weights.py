"""Finds a trial and its weights in a study folder."""

from pathlib import Path

from tuner.core import words
from tuner.core.errors import InputError
from tuner.results.record import StudyRecord
from tuner.results.trial_record import TrialRecord


def refuse_a_script(record: StudyRecord) -> None:
    if record.is_script:
        raise InputError(
            f"{record.folder}: tunes a script, whose weights only its own code can load. What it "
            "saved in {dir} is in the folder of each trial. For the command line that retrains the "
            f"winner: {words.command('export', record.folder)}"
        )


def find_trial(record: StudyRecord, number: int | None) -> TrialRecord:
    if number is None and record.trials and not record.is_search:
        return record.trials[0]
    if number is None:
        if (best := record.best()) is None:
            raise InputError(f"{record.folder}: no trial has a score that can win. Name a trial.")
        return best
    if not 0 <= number < len(record.trials):
        there = f"0 to {len(record.trials) - 1}" if record.trials else "none yet"
        raise InputError(f"{record.folder}: has no trial {number}. Its trials are {there}.")
    return record.trials[number]


def run_of(
    record: StudyRecord, trial: TrialRecord, seed: int | None, saved: str | None
) -> TrialRecord:
    """The trial, or one of its confirmation runs if that has `seed` or the only weights."""
    completed = (run for run in record.confirmation_runs if run.state == "completed")
    runs = [run for run in completed if run.of == trial.id and record.weights_of(run).is_file()]
    if seed is None:
        has_weights = saved is not None or record.weights_of(trial).is_file()
        return trial if has_weights or not runs else runs[-1]
    for run in (trial, *reversed(runs)):
        if seed in run.seeds:
            return run
    known = ", ".join(dict.fromkeys(str(one) for run in (trial, *runs) for one in run.seeds))
    raise InputError(f"{record.folder}: trial {trial.id} has no seed {seed}. It has {known}.")


def weights_of(record: StudyRecord, trial: TrialRecord, saved: str | None) -> Path:
    refuse_a_script(record)
    path = record.weights_of(trial, saved)
    if path.is_file():
        return path
    if saved is not None:
        names = sorted(one.stem.removeprefix("weights-") for one in path.parent.glob("weights-*"))
        there = f"It has {', '.join(names)}" if names else "Only a study with save_weights has any"
        raise InputError(f"{record.folder}: trial {trial.id} saved no '{saved}'. {there}.")
    cause = "are kept only for the best trials, once they have ended"
    raise InputError(f"{path}: is not there, as weights {cause}. {how_to_retrain(path)}")


def how_to_retrain(weights: Path) -> str:
    return f"To train it again: {words.command('train', weights.with_name('config.yaml'))}"
