import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path

from typer import Argument, Exit, Option

from tuner.cli import options, printing

Format = StrEnum("Format", ["html", "md", "csv", "tex"])


def report(
    folders: list[Path] = Argument(metavar="DIR...", help="A study's folder, or several."),
    output: Path | None = options.OUTPUT,
    format: Format | None = Option(
        None, help="By default, FILE's suffix. Without FILE, html for one DIR, else md."
    ),
    watch: bool = Option(False, "--watch", help="Keep rewriting the file until the study ends."),
    every: int = Option(10, min=1, max=86_400, metavar="SECONDS", help="How often --watch writes."),
    as_json: bool = options.JSON,
) -> None:
    """Write a study as an HTML page (by default DIR/report.html), or compare studies in a table."""
    from tuner.app.report import write_report
    from tuner.report.compare import comparison, formats, pairwise

    with _exiting_on_signals() if watch else nullcontext():
        interval = every if watch else None
        chosen, file, text, studies = write_report(folders, output, format, interval, printing.note)
    warnings = comparison.warnings(studies)
    if file:
        printing.note(f"Wrote {file}")
    if file or chosen != Format.md or as_json:  # a printed table has them already
        for warning in warnings:
            printing.note(f"Warning: {formats.one_line(warning)}")
    if as_json:
        rows, pairs = zip(comparison.rows(studies), studies, strict=True), pairwise.matches(studies)
        document = {
            "format": chosen,
            "file": file and str(file),
            "table": None if file else text,
            "studies": [row | {"importance": list(map(asdict, s.importance))} for row, s in rows],
            "comparisons": [asdict(pair) | {"verdict": pair.verdict} for pair in pairs],
            "warnings": warnings,
        }
        printing.print_json(document)
    elif file is None:
        sys.stdout.buffer.write(text.encode(errors="replace"))


@contextmanager
def _exiting_on_signals() -> Iterator[None]:
    """Treats SIGTERM and SIGHUP as Ctrl-C, and then exits with the signal's status."""

    def interrupt(number: int, _: object) -> None:
        raise KeyboardInterrupt(number)

    with ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                stack.callback(signal.signal, number, signal.signal(number, interrupt))
        try:
            yield
        except KeyboardInterrupt as stopped:
            raise Exit(128 + next(iter(stopped.args), signal.SIGINT)) from None
