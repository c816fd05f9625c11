"""The configuration of an enqueued trial: the values that were given, and a draw for the rest."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

from pydantic import ValidationError

from trainables.common import seeding
from trainables.common.settings import SettingError, suggest
from tuner.core.key_paths import dotted, value_at
from tuner.engine.proposals import Proposal
from tuner.results.record import StudyRecord
from tuner.space import placing, space
from tuner.space.comparisons import Broken
from tuner.study.configs import given_values
from tuner.study.editing import STUDY_KEYS, new_code_errors
from tuner.study.file.document import Document, overridden
from tuner.study.file.dotted_keys import keys_of
from tuner.study.file.problems import problems_of
from tuner.study.study import Study

MAX_DRAWS = 50


def enqueued_trial(
    record: StudyRecord, study: Study, settings: Sequence[str], draws: Iterator[space.Point]
) -> tuple[Proposal, dict[str, Any]]:
    """Also returns the given values of keys that the study does not search.

    A trial that has any lies outside the space: it can win, but it teaches the searcher nothing.
    """
    template, path = study.template, record.folder / "study.yaml"
    document = overridden(path, {}, settings)
    document.places[()] = " ".join(f"--set {one}" for one in settings)
    given = _given(record, study, [overridden(path, {}, [one]) for one in settings], settings)
    first: list[SettingError] = []
    generator = seeding.generator(study.common.seed, "require", len(record.trials))
    for point in islice(draws, MAX_DRAWS):  # a given value may suit only some draws
        try:
            values_at = partial(given_values.values_with, template, given=given)
            values = values_at(template.allowed(point, generator, values_at))
            if problems := new_code_errors(values, record.study, study.document.data):
                raise problems[0]
            probed = given_values.worth_training(template, values)
        except (ValidationError, SettingError) as error:
            first = first or ([error] if isinstance(error, SettingError) else problems_of(error))
            if isinstance(error, Broken):  # no redraw of the other keys helped
                break
            continue
        config, searched = probed.config.as_study(), given_values.searched_paths(template)
        others = {
            key.removeprefix("params."): value
            for key, value in given.items()
            if not given_values.is_within(key, searched)
            and value != value_at(record.study, key.split("."))
        }
        placed = None if others else placing.point_of(template.tree, config)
        return Proposal(probed, "enqueued", placed), others
    raise document.error(first)


def _given(
    record: StudyRecord, study: Study, documents: list[Document], settings: Sequence[str]
) -> dict[str, Any]:
    """The plain values, by full dotted key."""
    given, searched = {}, given_values.searched_paths(study.template)
    for document, path in zip(documents, map(keys_of, settings), strict=True):
        problems: list[SettingError] = []
        key, value = dotted(path), space.parse(value_at(document.data, path), path, problems)
        if space.varies(value):
            fault = "must be a plain value. To change a range, use edit."
        elif path[0] not in STUDY_KEYS:
            fault = f"unknown key. {suggest(key, {*searched, *record.study.get('params', ())})}"
        elif not (key.startswith("params.") or given_values.is_within(key, searched)):
            fault = "is the same in all trials. Give a searched key, or any key of params."
        else:
            fault = _unknown_algorithm(study, value) if path[0] == "algorithm" else ""
        if problems := problems or [SettingError(path, fault)] * bool(fault):
            raise document.error(problems)
        given[key] = value
    return given


def _unknown_algorithm(study: Study, name: Any) -> str:
    names = [option["name"] for option in study.template.tree["algorithm"].options]
    return "" if name in names else f"must be one of the study's: {', '.join(map(str, names))}."
