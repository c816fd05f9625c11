"""Rebuilds a journal's lost events from the other files of its folder."""

import json
import os
import re
from contextlib import suppress
from functools import reduce
from itertools import product
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from tuner.core.errors import InputError
from tuner.results import code_copy, events, files, journal, migrations
from tuner.results.journal_lines import from_data
from tuner.results.record import StudyRecord
from tuner.results.sources import sources
from tuner.results.version import File, digest

TEXT = r'"(?:[^"\\]|\\.)*"'
SALVAGEABLE = {
    "id": r'"[0-9a-f]{8}"',
    "ways": rf'\{{"out": {TEXT}, "back": {TEXT}\}}',
    "versions": r"\{[^{}]*\}",
    "caveats": rf"\[(?:{TEXT}(?:, )?)*\]",
    "repeatable": "true|false",
}
CHANGEABLE = (
    *("trials", "confirm", "time_limit", "step_budget", "step_timeout", "resources"),
    *("storage", "checkpoint_every", "import_path", "wandb", "max_concurrent", "pack"),
)


def created(folder: Path, damaged: bytes, following: events.Event | None) -> events.Created:
    """The first event, from `study.yaml` and the fields that the `damaged` line still holds."""
    study, time = _read(folder / files.STUDY), following.time if following else 0.0
    if not {"name", "steps"} <= study.keys():
        raise InputError(
            f"{folder / journal.FILE_NAME}:1: is damaged, and {files.STUDY} is not there to "
            "replace it. Restore either file, or read the study where its folder is."
        )
    data = {"event": "created", "time": time, "id": f"{int(time):x}", "versions": {}}
    for key, pattern in SALVAGEABLE.items():
        for value in re.findall(f'"{key}": ({pattern})', damaged.decode("latin-1")):
            with suppress(ValueError):
                data[key] = json.loads(value)
    for path in (*folder.glob("checkpoints-*"), *folder.glob("code-*")):
        if named := re.fullmatch(r"\w+-([0-9a-f]{8})", path.name):
            data["id"] = named[1]
    event = from_data(data | {"format": migrations.infer_format(following), "study": study})
    assert isinstance(event, events.Created)
    return event


def changes(record: StudyRecord, keys: tuple[str, ...] = CHANGEABLE) -> dict[str, Any]:
    """The changes of a `resume --set` or an `edit` that `study.yaml` has and the record lacks."""
    now = _read(record.folder / files.STUDY)
    return {key: now[key] for key in keys if key in now and now[key] != record.study.get(key)}


def code(record: StudyRecord) -> events.CodeRecorded | None:
    """The version of the user's code, if the folder's copy has files that the record lacks."""
    version, copy, working_dir = record.version, record.code_copy, record.working_dir
    homes = record.own_code_folders or [working_dir]
    roots = version.roots or {
        os.path.relpath(home, working_dir): code_copy.place_in_copy(home, homes[0])
        for home in homes
    }
    found = {}
    for path in sorted(copy.rglob("*")):
        place = path.relative_to(copy)
        parts = (".." if part == code_copy.ABOVE else part for part in place.parts)
        name = os.path.relpath(working_dir.joinpath(next(iter(roots)), *parts), working_dir)
        is_known = name in version.files or name in version.outputs or "__pycache__" in place.parts
        if not is_known and (sha256 := digest(path)):
            found[name] = File(sha256=sha256, copy=str(place), read=True)
    return events.CodeRecorded(roots, version.files | found) if found else None


def next_trial(record: StudyRecord, searched: set[str]) -> events.TrialAdded | None:
    """The trial after the record's last. `searched` has the keys that other trials searched."""
    number = len(record.trials)
    if not (config := _config(record, number)):
        return None
    values = {}
    for name, section in product(sorted(searched), (config, config["params"])):
        with suppress(LookupError, TypeError, ValueError):
            values[name] = reduce(_child, name.split("."), section)
    is_baseline = number == 0 and record.study.get("baseline", {}) not in (None, False)
    return events.TrialAdded(
        number, config, values, "baseline" if is_baseline else "recovered", None
    )


def next_run(record: StudyRecord) -> tuple[int, int]:
    """The trial and the seed of the confirmation run after the record's last."""
    config = _config(record, key := f"c{len(record.confirmation_runs)}")
    for one in record.trials if config else ():
        if all(one.config.get(name) == config.get(name) for name in ("algorithm", "env", "params")):
            return one.id, config["seed"]
    raise LookupError(key)


def evidence(record: StudyRecord, seeds: list[int]) -> dict[str, Any] | None:
    """The result of the confirmation with these publishing seeds, if `best.yaml` has it."""
    found = (_read(record.folder / files.BEST).get("evidence") or {}).get("confirmed")
    return found if found and set(found["seeds"]) & set(seeds) else None


def _config(record: StudyRecord, key: int | str) -> dict[str, Any]:
    """A run's config as the journal had it. Paths in `config.yaml` start from its own folder."""
    config = _read(files.trial_folder(record.folder, key) / "config.yaml")
    if not {"params", "seed", "seeds", "steps"} <= config.keys():
        return {}
    config |= {place[0]: record.study[place[0]] for place, _ in sources(record.study)}
    return {name: value for name, value in config.items() if name not in ("name", "import_path")}


def _child(data: Any, key: str) -> Any:
    return data[int(key) if isinstance(data, list) else key]


def _read(path: Path) -> dict[str, Any]:
    try:
        data = YAML(typ="safe", pure=True).load(path)
    except (OSError, YAMLError):
        return {}
    return data if isinstance(data, dict) else {}
