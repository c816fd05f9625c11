"""A trial's configuration as a study file that retrains it."""

import json
import os
from pathlib import Path
from typing import Any

from tuner.results.files import to_yaml
from tuner.results.record import StudyRecord, TrialRecord


def configuration(record: StudyRecord, trial: TrialRecord, home: Path | None) -> dict[str, Any]:
    """`home` is the folder that the file will lie in, or None where that is unknown."""
    data = {"name": f"{record.study['name']}-trial-{trial.id}"} | trial.config
    if folders := [
        (record.folder / code).resolve() for code in record.study.get("import_path", ())
    ]:
        data["import_path"] = [
            os.path.relpath(f, home.resolve()) if home else str(f) for f in folders
        ]
    return data


def export_yaml(record: StudyRecord, trial: TrialRecord, home: Path | None) -> str:
    header = [
        f"Trial {trial.id} of {len(record.trials)} in the study {record.study['name']}: "
        f"{trial.config['objective']} {trial.score!r} after {trial.steps:,} steps.",
        "Trained with " + ", ".join(f"{name} {v}" for name, v in record.versions.items()) + ".",
    ]
    if trial.state != "completed":
        header.append("Provisional: no trial has completed, and this one stopped short of steps.")
    comments = "".join(f"# {line}\n" for line in header)
    return comments + to_yaml(configuration(record, trial, home))


def export_json(record: StudyRecord, trial: TrialRecord, home: Path | None) -> str:
    return json.dumps(configuration(record, trial, home), indent=2, allow_nan=False) + "\n"
