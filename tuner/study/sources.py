"""Finds the weights and datasets that a study file names."""

import os
from pathlib import Path
from typing import Any

from trainables.settings import SettingError
from tuner.errors import InputError
from tuner.policies import find_trial, weights_of
from tuner.results.record import read_record
from tuner.results.sources import sources, with_sources


def located(data: dict[str, Any], beside: Path, problems: list[SettingError]) -> dict[str, Any]:
    """With paths from the working directory, and for a study's folder its winner's weights."""
    found = {}
    for place, name in sources(data):
        try:
            found[name] = os.path.relpath(_file(Path(name).expanduser(), beside))
        except (InputError, OSError, ValueError) as error:
            problems.append(SettingError(place, str(error)))
    return with_sources(data, lambda name: found.get(name, name))


def _file(path: Path, beside: Path) -> Path:
    path = beside / path if (beside / path).exists() else path
    if not path.exists():
        raise InputError(f"there is no {path}, beside the study file or here. Correct the path.")
    if not path.is_dir():
        return path
    record = read_record(path)
    return weights_of(record, find_trial(record, None), None)
