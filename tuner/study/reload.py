"""Reloads a study from its journal, with the few keys that `resume` may change."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from trainables.common.settings import SettingError
from trainables.config import Resources
from trainables.script.config import config_of
from tuner.core.errors import InputError
from tuner.results.growth import LIMITS
from tuner.results.record import StudyRecord
from tuner.space import SECTIONS, placing
from tuner.space.plain import unescape
from tuner.study.checks.preflight import checked
from tuner.study.configs.warm_start import WarmStart, read_warm_start
from tuner.study.file.document import Document, overridden
from tuner.study.file.dotted_keys import keys_of
from tuner.study.file.problems import problems_of
from tuner.study.load import study_of
from tuner.study.plan import Plan, plan_search, replan
from tuner.study.schema.settings import SearchSettings
from tuner.study.study import DEFAULT_TRIALS, Study

CHANGEABLE = ("time_limit", "storage", "checkpoint_every", "import_path", "wandb")
CHANGEABLE_IN_A_SEARCH = (
    *("trials", "step_budget", "confirm", "step_timeout"),
    *("resources", "max_concurrent", "pack"),
)


class _Changes(SearchSettings):
    resources: Resources = Resources()


def read_changes(record: StudyRecord, overrides: Sequence[str]) -> dict[str, Any]:
    """The new values of the keys that `overrides` name, as the journal spells them."""
    document = document_of(record, {}, overrides)
    keys = list(dict.fromkeys(keys_of(one)[0] for one in overrides))
    allowed = (*CHANGEABLE_IN_A_SEARCH, *CHANGEABLE) if record.is_search else CHANGEABLE
    message = f"cannot be changed once a study has begun. Only these can: {', '.join(allowed)}."
    message += " To change a range, use edit." * record.is_search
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
    """Plans for the original limits and space, so that the rungs stay the same."""
    study = _as_it_began(record, changes, import_paths)
    plan = plan_search(study)
    if any(record.study.get(key) != record.first_study.get(key) for key in SECTIONS):
        study = edited_study(record, changes, (), study.import_paths)
        plan = replan(plan, study)
    if record.requests:
        plan = replace(plan, memory_bytes=max([plan.memory_bytes, *_memory_outside(record, study)]))
    return with_limits(study, record.study | changes), plan


def edited_study(
    record: StudyRecord, changes: dict[str, Any], settings: Sequence[str], import_paths: list[Path]
) -> Study:
    """The study with its present space and `changes`. Errors name their `settings`."""
    document = document_of(record, {}, settings)
    document.data.update(deepcopy(changes))
    earlier = placing.Move(record.study, record.study | changes).of_warm_start(record.earlier)
    return study_of(document, import_paths, WarmStart(**earlier or {}))


def with_limits(study: Study, stored: dict[str, Any]) -> Study:
    limits = {key: stored.get(key) for key in LIMITS}
    return replace(study, settings=study.settings.model_copy(update=limits))


def _as_it_began(
    record: StudyRecord, changes: dict[str, Any], import_paths: list[Path] | None
) -> Study:
    first = {key: record.first_study.get(key) for key in LIMITS}
    first |= {key: value for key, value in record.first_study.items() if key in SECTIONS}
    earlier = None if record.earlier is None else WarmStart(**record.earlier)
    document = document_of(record, changes | first)
    return study_of(document, import_paths or record.import_paths, earlier)


def _memory_outside(record: StudyRecord, study: Study) -> Iterator[int]:
    """Of the trials that may yet train, and that the present space could not have drawn."""
    for trial in record.trials:
        config = unescape(trial.config)
        is_outside = trial.origin == "enqueued" or study.template.locate(config) is None
        if is_outside and (
            trial.out_of_time or trial.state not in ("pruned", "failed", "diverged")
        ):
            with suppress(SettingError):
                yield study.template.prober(config_of(config)).memory_bytes


def named_import_paths(record: StudyRecord, changes: dict[str, Any]) -> list[Path]:
    return [(record.working_dir / path).resolve() for path in changes.get("import_path", ())]


def with_new_code(record: StudyRecord, changes: dict[str, Any]) -> Study:
    """The same study with the user's current code. The old trials only warm-start it."""
    paths = [*named_import_paths(record, changes), *record.original_paths()]
    study = checked(study_of(document_of(record, changes), paths, WarmStart()), [])
    with suppress(SettingError):  # no trial has ended
        folders = [str(record.folder.resolve())] if record.is_search else []
        return replace(study, earlier=read_warm_start(folders, Path(), study.template.locate))
    return study


def edits(record: StudyRecord, study: Study, import_paths: list[Path] | None = None) -> list[str]:
    """The changes to a study's file since it began, as overrides. Refuses a different study."""
    now = study.resolved()
    # The stored study is resolved again, which fills in any default that it lacks.
    then = _as_it_began(record, {}, import_paths).resolved() if record.is_search else {}
    free = {*CHANGEABLE, *CHANGEABLE_IN_A_SEARCH, "name", "compile", "warm_start"}
    free |= {key for key in SECTIONS if now.get(key) == record.study.get(key)}  # after `edit`
    if differing := [key for key in now if key not in free and now[key] != then.get(key)]:
        what = f"a study with other {', '.join(differing)}" if then else "a training"
        raise InputError(
            f"{record.folder}: already holds {what}. Give --out a new folder, or use resume."
        )
    if now["trials"] is None and record.first_study.get("trials") == DEFAULT_TRIALS:
        del now["trials"]  # the file may never have named them
    keys = (key for key in (*CHANGEABLE, *CHANGEABLE_IN_A_SEARCH) if key in now)
    first = SearchSettings(name=now["name"]).model_dump(mode="json") | record.first_study
    return [f"{key}={json.dumps(now[key])}" for key in keys if now[key] != first.get(key)]


def document_of(
    record: StudyRecord, changes: dict[str, Any], overrides: Sequence[str] = ()
) -> Document:
    document = overridden(record.folder / "study.yaml", deepcopy(record.study | changes), overrides)
    document.places[()] = str(record.folder)
    return document
