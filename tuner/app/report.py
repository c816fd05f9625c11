"""`report`: writes a study as an HTML page, or compares studies in a table.

Its figures for a paper are in `figures.py`.
"""

import hashlib
import os
import time
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from tuner.app.callbacks import OnText
from tuner.app.outputs import is_stream, write_output
from tuner.core.errors import InputError
from tuner.report.analysis.outcome import Outcome
from tuner.report.compare import comparison, formats
from tuner.results.reader import read_record

TABLES = {"md": formats.as_markdown, "csv": formats.as_csv, "tex": formats.as_latex}
FIGURES = ("pdf", "svg", "png")
SUFFIXES = {f".{name}": name for name in ("html", *TABLES, *FIGURES)}
SUFFIXES |= {".htm": "html", ".markdown": "md"}
IDLE_FACTOR = 4  # watching sleeps this many times as long as it works, to leave the CPU to trials
DIGEST = b"<!-- rl-tuner sha256 "


def write_report(
    folders: Sequence[Path],
    output: Path | None,
    format: str,
    watch_every: int | None,
    warn: OnText,
) -> tuple[Path | None, str, list[Outcome]]:
    """Returns the file that it chose, the text, and the studies.

    With `watch_every` seconds, rewrites the file until no study is running.
    Without `output`, a page goes to its default file, and a table is only returned.
    """
    if output is None and format == "html":
        output = folders[0] / "report.html" if len(folders) == 1 else Path("comparison.html")
    if watch_every and (output is None or is_stream(output)):
        raise InputError("--watch rewrites a file, and this table would be printed. Add -o FILE.")
    file = output and _ReportFile(output, format, warn)
    studies = _watch(folders, file, watch_every) if watch_every and file else read_studies(folders)
    text = _render(studies, format)
    if file:
        file.write(text)
    warn_of_damage(studies, warn)
    return output, text, studies


def warn_of_damage(studies: Sequence[Outcome], warn: OnText) -> None:
    for record in (study.record for study in studies):
        for notice in record.damage:
            warn(f"Warning: {record.folder}: {notice}")


class _ReportFile:
    """Makes no backup of what it wrote last, nor of a page that nobody has edited."""

    def __init__(self, path: Path, format: str, warn: OnText) -> None:
        self.path, self.format, self.warn, self._last = path, format, warn, b""

    def write(self, text: str) -> None:
        plain = text.encode(errors="replace")
        content = _with_digest(plain) if self.format == "html" else plain
        write_output(self.path, content, self.warn, disposable=self._is_unedited)
        self._last = content

    def _is_unedited(self, old: bytes) -> bool:
        return old in (self._last, _with_digest(old.rpartition(DIGEST)[0]))


def _with_digest(page: bytes) -> bytes:
    return page + DIGEST + hashlib.sha256(page).hexdigest().encode() + b" -->\n"


def default_format(output: Path | None, studies: int) -> str:
    if output is None:
        return "html" if studies == 1 else "md"
    if output.suffix.lower() not in SUFFIXES:
        fix = "End it in .html, .md, .csv, .tex, .pdf, .svg or .png, or add --format."
        raise InputError(f"{output}: its name gives no format. {fix}")
    return SUFFIXES[output.suffix.lower()]


def read_studies(folders: Sequence[Path]) -> list[Outcome]:
    if len({os.path.realpath(folder) for folder in folders}) < len(folders):
        raise InputError("A folder is named twice. Name each study once.")
    return comparison.outcomes_of([read_record(one) for one in folders])


def _render(studies: list[Outcome], format: str, reload: int | None = None) -> str:
    if format in TABLES:
        return TABLES[format](studies)
    from tuner.report.page.render import page

    return page(studies, reload)


def _watch(folders: Sequence[Path], file: _ReportFile, every: int) -> list[Outcome]:
    try:
        for writes in count():
            started, studies = time.monotonic(), read_studies(folders)
            if all(study.record.state != "running" for study in studies):
                break
            file.write(_render(studies, file.format, reload=every))
            if not writes:
                file.warn(f"Rewriting {file.path} until the study ends, or Ctrl-C.")
            time.sleep(max(every, IDLE_FACTOR * (time.monotonic() - started)))
    except KeyboardInterrupt:
        file.write(_render(read_studies(folders), file.format))  # a page that no longer reloads
        raise
    return studies
