"""Reloads a study from its journal, with the few keys that `resume` may change."""

import json
from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from trainables.common.settings import SettingError
from trainables.config import Resources
from tuner.core.errors import InputError
from tuner.results.record import StudyRecord
from tuner.study.checks.preflight import checked
from tuner.study.configs.warm_start import WarmStart, read_warm_start
from tuner.study.file.document import Document, overridden
from tuner.study.file.dotted_keys import keys_of
from tuner.study.file.problems import problems_of
from tuner.study.load import study_of
from tuner.study.plan import Plan, plan_search
from tuner.study.schema.settings import SearchSettings
from tuner.study.study import DEFAULT_TRIALS, Study

CHANGEABLE = ("time_limit", "storage", "checkpoint_every", "import_path", "wandb")
CHANGEABLE_IN_A_SEARCH = ("trials", "step_budget", "confirm", "step_timeout", "resources")
LIMITS = ("trials", "time_limit", "step_budget")


class _Changes(SearchSettings):
    resources: Resources = Resources()


def read_changes(record: StudyRecord, overrides: Sequence[str]) -> dict[str, Any]:
    """The new values of the keys that `overrides` name, as the journal spells them."""
    document = _document(record, {}, overrides)
    keys = list(dict.fromkeys(keys_of(one)[0] for one in overrides))
    allowed = (*CHANGEABLE_IN_A_SEARCH, *CHANGEABLE) if record.is_search else CHANGEABLE
    message = f"cannot be changed once a study has begun. Only these can: {', '.join(allowed)}."
    if refused := [SettingError((key,), message) for key in keys if key not in allowed]:
        raise document.error(refused)
    given = {key: document.data[key] for key in keys}
    try:
        settings = _Changes.model_validate(given | {"name": record.study["name"]})
    except ValidationError as error:
        raise document.error(problems_of(error)) from None
    changes = settings.model_dump(mode="json", include=set(given))
    if settings.trials and settings.trials < len(record.trials):
        message = f"must be at least {len(record.trials)}, because that many have already begun."
        raise document.error([SettingError(("trials",), message)])
    after = record.study | changes
    if record.is_search and not any(map(after.get, LIMITS)):
        message = f"would leave the search without an end. Keep one of {', '.join(LIMITS)}."
        raise document.error([SettingError((key,), message) for key in keys if key in LIMITS])
    if "confirm" in changes:
        changes["confirm"] = changes["confirm"] or False
    if "resources" in keys:
        changes["resources"] = settings.resources.model_dump(exclude_none=True)
    return changes


def reload_study(
    record: StudyRecord, changes: dict[str, Any], import_paths: list[Path] | None = None
) -> tuple[Study, Plan]:
    """Plans for the original limits, so that the rungs stay the same."""
    first = {key: record.first_study.get(key) for key in LIMITS}
    earlier = None if record.earlier is None else WarmStart(**record.earlier)
    study = study_of(
        _document(record, changes | first), import_paths or record.import_paths, earlier
    )
    limits = {key: (record.study | changes).get(key) for key in LIMITS}
    return replace(study, settings=study.settings.model_copy(update=limits)), plan_search(study)


def named_import_paths(record: StudyRecord, changes: dict[str, Any]) -> list[Path]:
    return [(record.working_dir / path).resolve() for path in changes.get("import_path", ())]


def with_new_code(record: StudyRecord, changes: dict[str, Any]) -> Study:
    """The same study with the user's current code. The old trials only warm-start it."""
    paths = [*named_import_paths(record, changes), *record.original_paths()]
    study = checked(study_of(_document(record, changes), paths, WarmStart()), [])
    with suppress(SettingError):  # no trial has ended
        folders = [str(record.folder.resolve())] if record.is_search else []
        return replace(study, earlier=read_warm_start(folders, Path(), study.template.locate))
    return study


def edits(record: StudyRecord, study: Study, import_paths: list[Path] | None = None) -> list[str]:
    """The changes to a study's file since it began, as overrides. Refuses a different study."""
    now = study.resolved()
    # The stored study is resolved again, which fills in any default that it lacks.
    then = reload_study(record, {}, import_paths)[0].resolved() if record.is_search else {}
    free = {*CHANGEABLE, *CHANGEABLE_IN_A_SEARCH, "name", "compile", "warm_start"}
    if differing := [key for key in now if key not in free and now[key] != then.get(key)]:
        what = f"a study with other {', '.join(differing)}" if then else "a training"
        raise InputError(
            f"{record.folder}: already holds {what}. Give --out a new folder, or use resume."
        )
    if now["trials"] is None and record.first_study.get("trials") == DEFAULT_TRIALS:
        del now["trials"]  # the file may never have named them
    keys = (key for key in (*CHANGEABLE, *CHANGEABLE_IN_A_SEARCH) if key in now)
    return [f"{k}={json.dumps(now[k])}" for k in keys if now[k] != record.first_study.get(k)]


def _document(
    record: StudyRecord, changes: dict[str, Any], overrides: Sequence[str] = ()
) -> Document:
    document = overridden(record.folder / "study.yaml", deepcopy(record.study | changes), overrides)
    document.places[()] = str(record.folder)
    return document
