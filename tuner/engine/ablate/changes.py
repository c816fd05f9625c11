"""The winner's changes from the baseline, each with the configuration that puts it back."""

from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError

from trainables.common.settings import SettingError
from trainables.training.probe import Probed
from tuner.core.key_paths import value_at
from tuner.results.events import Change
from tuner.results.record import StudyRecord
from tuner.results.trial_record import TrialRecord
from tuner.space import SECTIONS
from tuner.space.plain import unescape
from tuner.study.configs import given_values
from tuner.study.configs.given_values import DEFAULT
from tuner.study.file.problems import problems_of
from tuner.study.study import Study, as_written


def changes_of(
    record: StudyRecord, study: Study, winner: TrialRecord
) -> Iterator[tuple[Change, Probed | None]]:
    """A study without a baseline is compared with the defaults.

    Keys that are tied to the one put back follow it. Keys that only the winner's algorithm has go
    back with `algorithm`.
    """
    template = study.template
    if record.has_baseline:
        searched, config = record.trials[0].searched, record.trials[0].config
    else:
        default = template.baseline({}).config
        searched, config = template.searched_values(default), as_written(default)
    names = dict.fromkeys([*winner.searched, *searched, *_set_for_the_baseline(record)])
    own = _values(names, winner.searched, winner.config)
    usual = _values(names, searched, config)
    has_other_algorithm = own.get("algorithm") != usual.get("algorithm")
    for name in names:
        is_shared = DEFAULT not in (own[name], usual[name]) and name in winner.searched
        if own[name] == usual[name] or (has_other_algorithm and not is_shared):
            continue
        given = own | {name: usual[name]}
        if name == "algorithm":
            given = {
                key: usual[key] if DEFAULT in (own[key], usual[key]) else given[key]
                for key in names
            }
        values = [None if one[name] is DEFAULT else one[name] for one in (own, usual)]
        change = Change(key=name, winner=values[0], baseline=values[1], config=None, problem=None)
        try:
            full = {_in_full(key, config): value for key, value in given.items()}
            probed = template.configure(given_values.values_with(template, {}, full))
        except (ValidationError, SettingError) as error:
            problem = error if isinstance(error, SettingError) else problems_of(error)[0]
            yield change | {"problem": str(problem)}, None
        else:
            trained = probed.config.model_copy(update={"compile": winner.config["compile"]})
            yield change | {"config": as_written(trained)}, probed


def _set_for_the_baseline(record: StudyRecord) -> list[str]:
    """Keys that the study does not search, and that only its baseline may set."""
    given = record.study.get("baseline") or {}
    return [key for key in given if key in record.trials[0].config["params"]]


def _values(names: dict[str, None], searched: dict[str, Any], config: Any) -> dict[str, Any]:
    """`DEFAULT` for a key that the configuration lacks."""
    values = {}
    for name in names:
        *section, key = _in_full(name, config).split(".")
        owner = value_at(unescape(config), section)
        stored = owner.get(key, DEFAULT) if isinstance(owner, dict) else DEFAULT
        values[name] = stored if searched.get(name) is None else searched[name]
    return values


def _in_full(name: str, config: dict[str, Any]) -> str:
    """A script has no `env` or `algorithm`, so its params may have those names."""
    section = name.partition(".")[0]
    return name if section in SECTIONS and section in config else f"params.{name}"
