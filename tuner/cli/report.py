import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path

from typer import Argument, Exit, Option

from tuner.cli import options, printing
from tuner.core.errors import InputError

Format = StrEnum("Format", ["html", "md", "csv", "tex", "pdf", "svg", "png"])
Panel = StrEnum("Panel", ["curves", "cost", "iqm", "improvement"])


def report(
    folders: list[Path] = Argument(metavar="DIR...", help="A study's folder, or several."),
    output: Path | None = options.OUTPUT,
    format: Format | None = Option(
        None, help="By default, FILE's suffix. Without FILE, html for one DIR, else md."
    ),
    watch: bool = Option(False, "--watch", help="Keep rewriting the file until the study ends."),
    every: int = Option(10, min=1, max=86_400, metavar="SECONDS", help="How often --watch writes."),
    label: list[str] | None = Option(
        None, metavar="METHOD", help="In a figure, each DIR's method. Give one for each DIR."
    ),
    task: list[str] | None = Option(
        None, metavar="NAME", help="In a figure, each DIR's task. Give one for each DIR."
    ),
    panel: list[Panel] | None = Option(None, help="Draw only this part of a figure. Repeatable."),
    width: float | None = Option(
        None, min=2, max=20, metavar="INCHES", help="A figure's width. By default a column, 3.25."
    ),
    as_json: bool = options.JSON,
) -> None:
    """Write a study as an HTML page (by default DIR/report.html), a table, or a paper's figure."""
    from tuner.app.report import FIGURES, default_format, write_report
    from tuner.report.compare import comparison, formats, pairwise

    chosen = format or default_format(output, len(folders))
    file: Path | None
    if chosen in FIGURES:
        if watch:
            raise InputError("--watch: rewrites a page or a table, not a figure. Leave it out.")
        from tuner.app.figures import write_figure

        (file, *beside), studies, warnings = write_figure(
            folders, output, chosen, label or (), task or (), panel or (), width, printing.note
        )
    elif label or task or panel or width:
        raise InputError(
            "--label, --task, --panel and --width are for a figure. Add -o figure.pdf."
        )
    else:
        with exiting_on_signals() if watch else nullcontext():
            interval = every if watch else None
            file, text, studies = write_report(folders, output, chosen, interval, printing.note)
        beside, warnings = [], comparison.warnings(studies)
    if file:
        printing.note(f"Wrote {', '.join(map(str, [file, *beside]))}")
    if file or chosen != Format.md or as_json:  # a printed table has them already
        for warning in warnings:
            printing.note(f"Warning: {formats.one_line(warning)}")
    if as_json:
        rows, pairs = zip(comparison.rows(studies), studies, strict=True), pairwise.matches(studies)
        document = {
            "format": chosen,
            "file": file and str(file),
            "numbers": list(map(str, beside)),
            "table": None if file else text,
            "studies": [row | {"importance": list(map(asdict, s.importance))} for row, s in rows],
            "comparisons": [asdict(pair) | {"verdict": pair.verdict} for pair in pairs],
            "warnings": warnings,
        }
        printing.print_json(document)
    elif file is None:
        sys.stdout.buffer.write(text.encode(errors="replace"))


@contextmanager
def exiting_on_signals() -> Iterator[None]:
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
