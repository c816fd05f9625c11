"""Runs a study's code as the folder has stored it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import gymnasium as gym

from trainables.worker import workplace
from trainables.worker.job import View
from tuner.results.code_copy import build_view
from tuner.results.record import StudyRecord
from tuner.results.sources import sources
from tuner.results.version import absolute, listed


def view_of(record: StudyRecord) -> View:
    version, working_dir = record.version, record.working_dir
    found = {name: version.stored(record.code_copy, name) for name in version.files}
    stored = {absolute(working_dir, name): path for name, path in found.items() if path}
    return View(build_view(stored, [working_dir, *record.roots]), record.roots, version.modules)


def choose_for_playing(record: StudyRecord, new_code: bool) -> None:
    """Sets the record's `view` where its code has changed, and `played` to say which it is."""
    version, for_training = record.version, {name for _, name in sources(record.study)}
    changed = [name for name in version.changed(record.working_dir) if name not in for_training]
    stored = [name for name in changed if version.stored(record.code_copy, name) and not new_code]
    current = [name for name in changed if name not in stored]
    record.view = view_of(record).path if stored else None
    said = []
    if stored:
        said += [f"It plays the study's stored copy of {listed(stored)}, changed or gone since."]
    if current:
        why = "" if new_code else ", of which there is no stored copy"
        said += [f"It plays the present version of {listed(current)}, changed since training{why}."]
    record.played = " ".join(said) or None


def use_code_of(record: StudyRecord) -> None:
    view = View(record.view, record.roots, record.version.modules) if record.view else None
    workplace.import_from(record.original_paths(), view)


@contextmanager
def borrowing_code_of(record: StudyRecord) -> Iterator[None]:
    with restoring_imports(record):
        use_code_of(record)
        yield


@contextmanager
def restoring_imports(record: StudyRecord) -> Iterator[None]:
    """For a user's own program, which afterwards has its own version of the modules again."""
    modules, path, registry = dict(sys.modules), list(sys.path), dict(gym.registry)
    try:
        yield
    finally:
        if record.view:
            workplace.import_from(record.original_paths(), None)
            sys.path[:] = path
            sys.modules.update(modules)
            gym.registry.update(registry)
