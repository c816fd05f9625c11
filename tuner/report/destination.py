"""Where a report may be written."""

import re
from fnmatch import fnmatchcase
from pathlib import Path

from tuner.errors import InputError
from tuner.results import files, journal, stopping

OF_A_STUDY = (
    journal.FILE_NAME,
    files.STUDY,
    files.BEST,
    files.WORKSPACE,
    stopping.REQUEST,
    "trials",
    "confirmation",
    "checkpoints-*",
    "code-*",
)
A_REPORT = re.compile(
    rb"<!doctype html>\n<html[^\n]*Content-Security-Policy|study,folder,state,"
    rb"|% Needs \\usepackage\{booktabs,graphicx|([^\n]*\n\n)?\| Study "
)


def write_report(path: Path, text: str) -> None:
    """A browser that reloads meanwhile finds the old page or the new one, never a part."""
    try:
        target = path.resolve()
        _refuse_if_taken(path, target)
        files.set_aside(target, A_REPORT)
        target.parent.mkdir(parents=True, exist_ok=True)
        # A name may hold lone surrogates, which stand for a path's stray bytes.
        files.write_atomically(target, text.encode(errors="replace"))
    except (OSError, RuntimeError) as error:  # the latter for links that form a loop
        cause = error.strerror if isinstance(error, OSError) else error
        raise InputError(f"{path}: cannot be written: {cause}. Give -o another file.") from None


def _refuse_if_taken(path: Path, target: Path) -> None:
    if target.exists() and not target.is_file():
        raise InputError(f"{path}: is not a plain file. Give -o a file's name, as in report.html.")
    for place in (target, *target.parents):
        if any(fnmatchcase(place.name, own) for own in OF_A_STUDY) and journal.exists(place.parent):
            raise InputError(
                f"{path}: the study in {place.parent} keeps its own files under that name. "
                "Give -o another file."
            )
