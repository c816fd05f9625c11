"""A trial's configuration as a study file that retrains it."""

import json
import os
from pathlib import Path
from typing import Any

from tuner.core import words
from tuner.results import feasibility, migrations
from tuner.results.files import to_yaml
from tuner.results.record import StudyRecord
from tuner.results.script_export import shell_lines, start_folder
from tuner.results.sources import with_sources
from tuner.results.trial_record import TrialRecord
from tuner.results.version import absolute, listed


def configuration(record: StudyRecord, trial: TrialRecord, home: Path | None) -> dict[str, Any]:
    """`home` is the folder that the file will lie in, or None where that is unknown."""
    data = {"name": f"{record.study['name']}-trial-{trial.key}"} | trial.config
    if folders := [start_folder(record)] if record.is_script else record.code_folders:
        data["import_path"] = [_relative_to(home, folder) for folder in folders]
    return with_sources(data, lambda name: _relative_to(home, record.working_dir / name))


def _relative_to(home: Path | None, path: Path) -> str:
    return os.path.relpath(path, home.resolve()) if home else os.path.normpath(path)


def export_yaml(record: StudyRecord, trial: TrialRecord, home: Path | None) -> str:
    return _comments(record, trial) + to_yaml(_with_evidence(record, trial, home))


def export_command(record: StudyRecord, trial: TrialRecord) -> str:
    """For a study of a script: a shell script that retrains the trial without the tuner."""
    return _comments(record, trial) + "".join(f"{line}\n" for line in shell_lines(record, trial))


def describe(record: StudyRecord, trial: TrialRecord) -> list[str]:
    """Where an export comes from, and the score to quote for it."""
    header = [
        f"Trial {trial.id} of {len(record.trials)} in the study {record.study['name']}: "
        f"{record.objective} {trial.score!r} after {trial.steps:,} steps.",
        f"Tuned with rl-tuner {record.versions.get('rl-tuner')}."
        if record.is_script  # which may have other libraries than the tuner
        else f"Trained with {_format_versions(record.versions)}.",
        *_why_it_may_differ(record),
    ]
    if trial.state != "completed":
        header.append("Provisional: no trial has completed, and this one stopped short of steps.")
    if found := record.confirmed:
        ends = " to ".join(f"{end:.6g}" for end in found["interval"] or ())
        header.insert(
            1,
            f"Confirmed on {len(found['seeds'])} fresh seeds: mean {found['mean']:.6g}, "
            f"{f'95% interval {ends}' if ends else 'no interval'}. That is the score to quote.",
        )
        header[2:2] = found["caveats"]
    header[1:1] = map(words.visible_line, feasibility.warnings(record))
    return header


def _comments(record: StudyRecord, trial: TrialRecord) -> str:
    return "".join(f"# {' '.join(line.splitlines())}\n" for line in describe(record, trial))


def _format_versions(versions: dict[str, str]) -> str:
    return ", ".join(f"{name} {version}" for name, version in versions.items())


def _why_it_may_differ(record: StudyRecord) -> list[str]:
    """Reasons why retraining the export may give other scores."""
    lines = []
    for later in record.later_versions:
        others = {name: v for name, v in later.items() if record.versions.get(name) != v}
        versions = _format_versions(others)
        lines.append(f"The study went on with {versions}, so its scores come from both.")
    changed, here = record.version.changed(record.working_dir), record.working_dir
    if edited := [name for name in changed if absolute(here, name).exists()]:
        lines.append(f"Changed since the study began: {listed(edited)}.")
    if changed and record.is_script:
        lines.append(f"The version that was tuned is in {record.code_copy.name}, in its folder.")
    if not record.repeatable:
        what = "script" if record.is_script else "environment"
        lines += [f"Its {what} does not repeat from a seed, so retraining gives other scores."]
    return lines


def export_json(record: StudyRecord, trial: TrialRecord, home: Path | None) -> str:
    return json.dumps(_with_evidence(record, trial, home), indent=2, allow_nan=False) + "\n"


def _with_evidence(record: StudyRecord, trial: TrialRecord, home: Path | None) -> dict[str, Any]:
    data = configuration(record, trial, home)
    data = migrations.as_exported(data, record.format, record.code_copy)
    if record.confirmed:
        data["evidence"] = {
            "search_score": trial.score,
            "confirmed": record.confirmed,
            "cost": record.cost(),
            "versions": record.versions,
        }
    if notes := _why_it_may_differ(record):
        found = {"later_versions": record.later_versions, "repeatable": record.repeatable}
        data["evidence"] = data.get("evidence", {}) | found | {"notes": notes}
    if record.is_script:
        data["evidence"] = data.get("evidence", {}) | {"command_lines": shell_lines(record, trial)}
    return data
