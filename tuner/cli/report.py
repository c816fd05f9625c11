"""`tuner report`"""

import hashlib
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from enum import StrEnum
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tuner.app.outputs import is_stream, write_output
from tuner.cli import common
from tuner.cli.signals import Stopped
from tuner.core.errors import InputError
from tuner.report.compare import comparison, formats, pairwise
from tuner.results.reader import read_record

if TYPE_CHECKING:
    from tuner.report.analysis.analysis import Analysis

REST = 4  # times as long as it took to write the page, so that watching leaves the CPU to trials
DIGEST = b"<!-- rl-tuner sha256 "


class Format(StrEnum):
    html = "html"
    md = "md"
    csv = "csv"
    tex = "tex"


TABLES = {Format.md: formats.as_markdown, Format.csv: formats.as_csv, Format.tex: formats.as_latex}
SUFFIXES = {f".{each}": each for each in Format} | {".htm": Format.html, ".markdown": Format.md}


def report(
    folders: Annotated[
        list[Path], typer.Argument(metavar="DIR...", help="A study's folder, or several.")
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="By default DIR/report.html; tables are printed."
        ),
    ] = None,
    format: Annotated[
        Format | None,
        typer.Option(help="By default as FILE is named; without it, html for one DIR, else md."),
    ] = None,
    watch: Annotated[
        bool, typer.Option("--watch", help="Write it again and again until the study ends.")
    ] = False,
    every: Annotated[
        int, typer.Option(min=1, max=86_400, metavar="SECONDS", help="How often --watch writes.")
    ] = 10,
    as_json: common.AsJson = False,
) -> None:
    """Write a study as one HTML page, or set studies side by side in a table."""
    format = format or _format_for(output, len(folders))
    if output is None and format == Format.html:
        output = folders[0] / "report.html" if len(folders) == 1 else Path("comparison.html")
    if watch and (output is None or is_stream(output)):
        raise InputError("--watch rewrites a file, and this table would be printed. Add -o FILE.")
    if len({os.path.realpath(folder) for folder in folders}) < len(folders):
        raise InputError("A folder is named twice. Name each study once.")
    writer = output and _Writer(output, format)
    studies = _watch(folders, writer, every) if watch and writer else _read(folders)
    text = _render(studies, format)
    if writer:
        writer.write(text)
        print(f"Wrote {output}", file=sys.stderr)
    for one in studies:
        for notice in one.record.damage:
            common.print_error(f"Warning: {one.record.folder}: {notice}")
    warnings = comparison.warnings([one.outcome for one in studies])
    if output or format != Format.md or as_json:  # else they are about to be printed anyway
        for warning in warnings:
            print(f"Warning: {formats.one_line(warning)}", file=sys.stderr)
    if as_json:
        written = {"file": output and str(output), "table": None if output else text}
        common.print_json({"format": format, **written, **_document(studies), "warnings": warnings})
    elif output is None:
        sys.stdout.buffer.write(text.encode(errors="replace"))


class _Writer:
    """Replaces without a backup what it wrote last, and any page that nobody has edited."""

    def __init__(self, path: Path, format: Format) -> None:
        self.path, self.format, self._last = path, format, b""

    def write(self, text: str) -> None:
        content = text.encode(errors="replace")
        if self.format == Format.html:
            content += _digest_comment(content)
        before, self._last = self._last, content
        write_output(
            self.path,
            content,
            common.print_error,
            outdated=lambda old: old == before or _is_unedited(old),
        )


def _digest_comment(page: bytes) -> bytes:
    return DIGEST + hashlib.sha256(page).hexdigest().encode() + b" -->\n"


def _is_unedited(content: bytes) -> bool:
    page = content.rpartition(DIGEST)[0]
    return content == page + _digest_comment(page)


def _format_for(output: Path | None, studies: int) -> Format:
    if output is None:
        return Format.html if studies == 1 else Format.md
    if output.suffix.lower() not in SUFFIXES:
        raise InputError(
            f"{output}: its name gives no format. End it in .html, .md, .csv or .tex, "
            "or add --format."
        )
    return SUFFIXES[output.suffix.lower()]


def _read(folders: list[Path]) -> list["Analysis"]:
    from tuner.report.analysis.analysis import Analysis

    return list(map(Analysis, comparison.outcomes_of([read_record(one) for one in folders])))


def _render(studies: list["Analysis"], format: Format, reload: int | None = None) -> str:
    if format != Format.html:
        return TABLES[format]([one.outcome for one in studies])
    from tuner.report.page import page

    return page(studies, reload)


def _document(studies: list["Analysis"]) -> dict[str, Any]:
    outcomes = [one.outcome for one in studies]
    return {
        "studies": [
            row | {"importance": list(map(asdict, one.importance))}
            for row, one in zip(comparison.rows(outcomes), studies, strict=True)
        ],
        "comparisons": [asdict(m) | {"verdict": m.verdict} for m in pairwise.matches(outcomes)],
    }


def _watch(folders: list[Path], writer: _Writer, every: int) -> list["Analysis"]:
    """Returns the studies once none is running."""
    output, format = writer.path, writer.format
    try:
        with _stopping_on_signals():
            for written in count():
                began, studies = time.monotonic(), _read(folders)
                if all(one.record.state != "running" for one in studies):
                    break
                writer.write(_render(studies, format, reload=every))
                if not written:
                    print(f"Rewriting {output} until the study ends, or Ctrl-C.", file=sys.stderr)
                time.sleep(max(every, REST * (time.monotonic() - began)))
    except Stopped as stopped:
        writer.write(_render(_read(folders), format))  # a page that no longer reloads
        raise typer.Exit(stopped.exit_status) from None
    return studies


@contextmanager
def _stopping_on_signals() -> Iterator[None]:
    def stop(number: int, _: object) -> None:
        raise Stopped(number)

    before = {
        number: signal.signal(number, stop)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        if signal.getsignal(number) != signal.SIG_IGN  # as under nohup
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
