"""What `edit` may change in a study that has begun: its ranges, its choices and its limits."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from trainables.common.settings import KeyPath, SettingError, suggest
from trainables.script.config import ScriptConfig
from tuner.core.key_paths import value_at
from tuner.results import trust
from tuner.results.growth import LIMITS
from tuner.results.record import StudyRecord
from tuner.space import SECTIONS, space
from tuner.study.file.dotted_keys import keys_of
from tuner.study.reload import CHANGEABLE, CHANGEABLE_IN_A_SEARCH, document_of, read_changes
from tuner.study.schema.settings import SearchSettings

STUDY_KEYS = {*ScriptConfig.model_fields, *SearchSettings.model_fields}


def in_full(record: StudyRecord, settings: Sequence[str]) -> list[str]:
    """A key of `params` may be named bare, as the table of trials shows it."""
    options = record.study.get("algorithm")
    owners = [record.study, *(options["choice"] if isinstance(options, dict) else ())]
    bare = {key for one in owners if isinstance(one, dict) for key in one.get("params") or ()}
    return [
        f"params.{one.lstrip()}" if keys_of(one)[0] in bare - STUDY_KEYS else one
        for one in settings
    ]


def refuse_text_for_numbers(record: StudyRecord, settings: Sequence[str]) -> None:
    """No schema checks a script's values, so a slip such as `0,01` would reach it as text."""
    if not record.is_script:
        return
    dimensions = space.dimensions(space.parse(record.study.get("params"), ("params",), []))
    ranges = {one.label: one.path for one in dimensions if isinstance(one, space.Range)}
    for setting in settings:
        if path := ranges.get(".".join(keys_of(setting))):
            document = document_of(record, {}, [setting])
            problems: list[SettingError] = []  # which the caller reports
            value = space.parse(value_at(document.data, path), path, problems)
            if not (problems or space.varies(value) or type(value) in (int, float)):
                fault = "must be a number, as its range is. For other values, edit it to a choice."
                raise document.error([SettingError(path, fault)])


def read_edit(record: StudyRecord, settings: Sequence[str]) -> dict[str, Any]:
    """The new values of the sections and limits that `settings` name, as the journal spells them.

    The caller must still load the edited study, which validates its new ranges.
    """
    document, problems = document_of(record, {}, settings), list[SettingError]()
    keys = dict.fromkeys(keys_of(one)[0] for one in settings)
    problems += (_not_editable(record, key) for key in keys if key not in (*SECTIONS, *LIMITS))
    edited = {
        key: _edited(record.study.get(key), document.data[key], (key,), problems)
        for key in keys
        if key in SECTIONS
    }
    if problems := problems or new_code_errors(record.study | edited, record.study):
        raise document.error(problems)
    limits = read_changes(record, [one for one in settings if keys_of(one)[0] in LIMITS])
    return {key: new for key, new in edited.items() if new != record.study.get(key)} | limits


def new_code_errors(values: dict[str, Any], *known: dict[str, Any]) -> list[SettingError]:
    """All of a study's results come from the code that it stored when it began."""
    names = {name for name, _ in trust.calls_in(list(known))}
    return [
        SettingError((key,), f"{name} is code that the study did not begin with. Start a new one.")
        for key in SECTIONS
        for name, _ in trust.calls_in({key: values.get(key)})
        if name not in names
    ]


def _not_editable(record: StudyRecord, key: str) -> SettingError:
    if key in (*CHANGEABLE, *CHANGEABLE_IN_A_SEARCH):
        fix = f"Stop the study, and give it to resume with --set {key}=..."
    elif key in STUDY_KEYS:
        fix = "Start a new study with this one as its warm_start."
    else:
        known = [*SECTIONS, *LIMITS, *record.study.get("params", ())]
        return SettingError((key,), f"unknown key. {suggest(key, known)}")
    return SettingError((key,), f"edit changes only ranges, {', '.join(LIMITS)}. {fix}")


def _edited(old: Any, new: Any, path: KeyPath, problems: list[SettingError]) -> Any:
    """`new` as it is stored. A plain value for a searched key becomes a choice of that alone."""
    if old == new:
        return old
    before = len(problems)
    was, now = space.parse(old, path, []), space.parse(new, path, problems)
    if len(problems) > before:
        return new
    if isinstance(was, space.Range | space.Choice | space.SameAs):
        return new if space.varies(now) else {"choice": [new]}
    if isinstance(old, dict) and isinstance(now, dict):
        if dropped := [key for key in old if key not in new]:
            fix = f"Name the key to change, as in --set {'.'.join(map(str, path))}.KEY=..."
            problems.append(SettingError(path, f"would lose {', '.join(dropped)}. {fix}"))
        return {key: _edited(old.get(key), new[key], (*path, key), problems) for key in new}
    if isinstance(old, list) and isinstance(new, list):
        with suppress(ValueError):  # of different lengths
            pairs = enumerate(list(zip(old, new, strict=True)))
            return [_edited(*pair, (*path, index), problems) for index, pair in pairs]
    if path[0] != "params":
        fix = "Only a key of params can join the search. Start a new study."
        problems.append(SettingError(path, f"is not searched in this study. {fix}"))
    elif not space.is_searched(now):
        fix = "To search it from now on, give a range or a {choice: [...]}."
        problems.append(
            SettingError(path, f"is not searched, so it is the same in all trials. {fix}")
        )
    return new
