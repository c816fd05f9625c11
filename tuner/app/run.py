"""Searches for the best configuration, and confirms it."""

from collections.abc import Sequence
from pathlib import Path

from trainables.common import file_use
from tuner.app import resume as resuming
from tuner.app.outcome import Outcome
from tuner.app.searching import start_search
from tuner.app.session import Session
from tuner.core.errors import InputError
from tuner.results import files, journal
from tuner.study.load import load_study


def run(
    session: Session,
    study: str,
    out: Path | None = None,
    overrides: Sequence[str] = (),
    resume: bool = False,
) -> Outcome:
    """With `resume`, continues the study in `out` if there is one."""
    if resume and out is None:
        raise InputError("--resume: needs --out, to know which study to continue.")
    if resume and out is not None and journal.exists(out):
        return resuming.resume(session, out, overrides, source=study)
    if out is not None:
        files.refuse_if_used(out)
    with session.isolating():
        file_use.watch()
        return start_search(session, load_study(study, overrides), out)
