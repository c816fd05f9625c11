"""`show`: finds one trial or confirmation run of a study."""

from pathlib import Path

from tuner.app.callbacks import OnText
from tuner.app.status import read_study
from tuner.core.errors import InputError
from tuner.results.record import StudyRecord
from tuner.results.trial_record import TrialRecord


def read_trial(
    folder: Path, name: str, address: str | None, warn: OnText
) -> tuple[StudyRecord, TrialRecord]:
    record = read_study(folder, address, warn)
    return record, find_run(record, name)


def find_run(record: StudyRecord, name: str) -> TrialRecord:
    """`name` is a trial's number, `best`, or a confirmation run such as `c3`."""
    runs = {str(run.key): run for run in record.all_runs}
    found = record.best() if name == "best" else runs.get(name.lstrip("0") or name[:1])
    if found is None:
        known = f"0 to {len(record.trials) - 1}" if record.trials else "none yet"
        raise InputError(f"{record.folder}: has no trial '{name}'. Its trials are {known}.")
    return found
