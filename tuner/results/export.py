"""A trial's configuration as a study file that retrains it."""

import json
import os
from pathlib import Path
from typing import Any

from tuner.results.files import to_yaml
from tuner.results.record import StudyRecord
from tuner.results.sources import with_sources
from tuner.results.trial_record import TrialRecord


def configuration(record: StudyRecord, trial: TrialRecord, home: Path | None) -> dict[str, Any]:
    """`home` is the folder that the file will lie in, or None where that is unknown."""
    data = {"name": f"{record.study['name']}-trial-{trial.key}"} | trial.config
    if folders := record.code_folders:
        data["import_path"] = [_from(home, folder) for folder in folders]
    return with_sources(data, lambda name: _from(home, record.working_dir / name))


def _from(home: Path | None, path: Path) -> str:
    return os.path.relpath(path, home.resolve()) if home else os.path.normpath(path)


def export_yaml(record: StudyRecord, trial: TrialRecord, home: Path | None) -> str:
    header = [
        f"Trial {trial.id} of {len(record.trials)} in the study {record.study['name']}: "
        f"{trial.config['objective']} {trial.score!r} after {trial.steps:,} steps.",
        "Trained with " + ", ".join(f"{name} {v}" for name, v in record.versions.items()) + ".",
    ]
    if trial.state != "completed":
        header.append("Provisional: no trial has completed, and this one stopped short of steps.")
    if found := record.confirmed:
        ends = " to ".join(f"{end:.6g}" for end in found["interval"] or ())
        header.insert(
            1,
            f"Confirmed on {len(found['seeds'])} fresh seeds: mean {found['mean']:.6g}, "
            f"{f'95% interval {ends}' if ends else 'no interval'}. That is the figure to quote.",
        )
        header[2:2] = found["caveats"]
    comments = "".join(f"# {line}\n" for line in header)
    return comments + to_yaml(_with_evidence(record, trial, home))


def export_json(record: StudyRecord, trial: TrialRecord, home: Path | None) -> str:
    return json.dumps(_with_evidence(record, trial, home), indent=2, allow_nan=False) + "\n"


def _with_evidence(record: StudyRecord, trial: TrialRecord, home: Path | None) -> dict[str, Any]:
    data = configuration(record, trial, home)
    if record.confirmed:
        data["evidence"] = {
            "search_score": trial.score,
            "confirmed": record.confirmed,
            "cost": record.cost(),
            "versions": record.versions,
        }
    return data
