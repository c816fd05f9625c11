"""Continues a stopped study or training, or grows a finished study."""

import contextlib
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

from trainables.common import file_use
from trainables.common.isolation import isolating
from trainables.worker import workplace
from tuner.app.outcome import Outcome
from tuner.app.searching import continue_search, start_search
from tuner.app.session import Session
from tuner.app.stored_requests import take_stored
from tuner.app.train import continue_training, start_training
from tuner.engine import resuming
from tuner.engine.versioning import StudyCode
from tuner.results import growth, requests, trust
from tuner.results.record import StudyRecord
from tuner.results.recorder import Recorder
from tuner.results.version import listed
from tuner.study.load import load_study
from tuner.study.reload import edits, named_import_paths, read_changes, with_new_code


def resume(
    session: Session,
    folder: Path,
    overrides: Sequence[str] = (),
    new_code: bool = False,
    source: str | None = None,
) -> Outcome:
    """With `source`, the overrides apply to that study file, which must be the folder's own."""
    with session.isolating(), contextlib.closing(Recorder.take(folder)) as recorder:
        record = recorder.record
        record.local = session.local
        code = StudyCode(recorder, session.display.warn, session.started)
        if source is not None:
            with isolating():  # in a child of its own, as the file's code may be another version
                now = load_study(source, overrides, record.study)
            code.restore()
            with code.loading():
                overrides = edits(record, now, code.import_paths)
        changes = read_changes(record, overrides) if overrides else {}
        if new_code and (changed := record.version.changed(record.working_dir)):
            session.display.say(f"Changed or gone: {listed(changed)}. {folder} stays as it is.")
            trust.require(record)
            recorder.close()
            return _start_beside(session, record, changes)
        named = named_import_paths(record, changes)
        if not record.is_search:
            return continue_training(session, recorder, code, changes, named)
        if requests.unanswered(record.folder):
            code.restore(named)
            take_stored(recorder, code, session.display.warn)
        changes = resuming.with_implied_changes(record, changes)
        if not growth.has_work(record, changes):
            grow = f"To grow the study, raise --set {_limit_reached(record)}."
            session.display.say(f"Nothing is left to resume. {grow}")
            return Outcome(record)
        code.restore(named)
        return continue_search(session, recorder, code, changes)


def _limit_reached(record: StudyRecord) -> str:
    if record.cut_short:
        return "time_limit=TIME"
    has_all_trials = len(record.trials) == record.study["trials"]
    return "step_budget=N" if record.study.get("step_budget") and not has_all_trials else "trials=N"


def _start_beside(session: Session, record: StudyRecord, changes: dict[str, Any]) -> Outcome:
    """Starts the study on the new code, in the first free one of DIR-2, DIR-3 and so on."""
    if (working_dir := record.working_dir) != session.launched_in:
        record.folder = record.folder.resolve()
    folder = record.folder if record.folder.name not in ("", "..") else record.folder.resolve()
    out = next(path for number in count(2) if not (path := Path(f"{folder}-{number}")).exists())
    workplace.enter_as_driver(working_dir, [], None)
    workplace.forget(record.version.modules)
    file_use.watch()
    if record.is_search:
        return start_search(session, with_new_code(record, changes), out)
    with isolating(False):
        return start_training(session, with_new_code(record, changes), out)
