"""Finds the weights and datasets that a study file names."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from trainables.common.settings import SettingError
from trainables.own.params import is_trainer
from tuner.core.errors import InputError
from tuner.results import trust
from tuner.results.reader import read_record
from tuner.results.sources import Place, sources, with_sources
from tuner.results.weights import find_trial, run_of, weights_of


def resolve_sources(
    data: dict[str, Any], beside: Path, problems: list[SettingError]
) -> dict[str, Any]:
    """`data` with paths relative to the working directory. A study's folder means its winner."""
    found = {}
    for place, name in sources(data):
        try:
            found[name] = os.path.relpath(file := _file(Path(name).expanduser(), beside))
        except (InputError, OSError, ValueError) as error:
            problems.append(SettingError(place, str(error)))
        else:  # raises immediately, because looking for more problems would load the file
            _require_trust(file, place, data.get("algorithm"))
    return with_sources(data, lambda name: found.get(name, name))


def _require_trust(file: Path, place: Place, algorithm: Any) -> None:
    """Requires trust for weights that run code: an expert's class, or a trainer's own files."""
    try:
        with safe_open(file, "numpy") as opened:
            about = json.loads((opened.metadata() or {}).get("about", "{}"))
    except (SafetensorError, OSError, ValueError):
        return  # a dataset, or a damaged file that is refused when it is read
    stored = str(about.get("algorithm")) if isinstance(about, dict) else ""
    if place != ("start_from",):
        names = [name for name, _ in trust.calls_in(about)]
    else:
        asked = (name for name, _ in trust.calls_in({"algorithm": algorithm}))
        names = [name for name in asked if name == stored and _is_a_trainer(name)]
    if names:
        trust.require_for_weights(file, names[0])


def _is_a_trainer(name: str) -> bool:
    with suppress(SettingError):  # which is reported for the key `algorithm`
        return is_trainer(name)
    return False


def _file(path: Path, beside: Path) -> Path:
    path = beside / path if (beside / path).exists() else path
    if not path.exists():
        raise InputError(f"there is no {path}, beside the study file or here. Correct the path.")
    if not path.is_dir():
        return path
    record = read_record(path)
    return weights_of(record, run_of(record, find_trial(record, None), None, None), None)
