"""A study in text: its table of trials, and its verdict."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style
from rich.text import Text

from tuner.core import words
from tuner.report.text.confirmation import confirmation_lines
from tuner.results.files import BEST
from tuner.results.record import StudyRecord
from tuner.results.trial_record import TrialRecord

STYLES = {
    "running": "cyan",
    "completed": "green",
    "pruned": "dim",
    "failed": "red",
    "diverged": "red",
}
UNBOUNDED_WIDTH = 10_000


class _TextConsole(Console):
    def render_str(self, text: str, **options: Any) -> Text:
        """Every string that is printed comes through here."""
        return super().render_str(words.visible(text), **options)


def make_console(stderr: bool = False) -> Console:
    """Prints names and values as they are, and breaks no line that goes to a file."""
    probe = Console(stderr=stderr)
    width = None if probe.is_terminal else UNBOUNDED_WIDTH
    # Given its stream outright, a console is not moved when `sys.stdout` is redirected.
    return _TextConsole(file=probe.file, width=width, markup=False, highlight=False, emoji=False)


def trial_table(record: StudyRecord, trials: Sequence[TrialRecord], width: int) -> Segments:
    """Searched keys get a column each, for as long as `width` has room.

    Laid out here, because rich's `Table` takes over a second for a thousand rows.
    """
    best = record.best()
    columns = {
        "trial": [f"{'* ' if trial is best else ''}{trial.key}" for trial in trials],
        "state": [trial.state for trial in trials],
        "steps": [f"{trial.steps:,}" for trial in trials],
        "score": [words.number(trial.score) for trial in trials],
        "eval": [words.number(trial.metrics.get("eval_return")) for trial in trials],
        "time": [words.duration(trial.seconds) for trial in trials],
    }
    always = len(columns)
    for key in dict.fromkeys(key for trial in trials for key in trial.searched):
        values = (words.setting(trial.searched.get(key, "")) for trial in trials)
        columns[words.visible_line(key)] = list(map(words.visible_line, values))
    shown: list[list[str]] = []
    for heading, cells in columns.items():
        column = _aligned([heading, *cells], left=heading == "state")
        width -= cell_len(column[0]) + 2
        if width < -2 and len(shown) >= always:
            break
        shown.append(column)
    styles = ["bold", *(STYLES.get(trial.state, "none") for trial in trials)]
    segments = []
    for style, *row in zip(styles, *shown, strict=True):
        segments += [Segment("  ".join(row), Style.parse(style)), Segment.line()]
    return Segments(segments)


def _aligned(cells: list[str], left: bool) -> list[str]:
    lengths = [cell_len(cell) for cell in cells]
    longest = max(lengths)
    gaps = (" " * (longest - length) for length in lengths)
    return [cell + gap if left else gap + cell for cell, gap in zip(cells, gaps, strict=True)]


def tally(record: StudyRecord) -> str:
    counts = Counter(trial.state for trial in record.trials)
    trials = ", ".join(f"{count} {state}" for state, count in counts.items()) or "no trials"
    runs = words.counted(len(record.confirmation_runs), "confirmation run")
    return f"{trials}; {runs}" if record.confirmation_runs else trials


def verdict(record: StudyRecord) -> list[str]:
    """How the study stands, its winner, and the next command to type."""
    return list(map(words.visible_line, _verdict(record)))


def _verdict(record: StudyRecord) -> list[str]:
    elapsed = words.duration(record.seconds)
    lines = [f"{record.study['name']}: {record.state} after {elapsed} ({tally(record)})."]
    if record.reason:
        lines += f"{record.reason[0].upper()}{record.reason[1:].rstrip('.')}.".split("\n")
    best = record.best()
    if best is None:
        return [*lines, _next(record)] if record.trials or record.state == "interrupted" else lines
    title = "Winner" if record.state == "finished" else "Best so far"
    notes = ["the baseline"] * (best.origin == "baseline" and len(record.trials) > 1)
    notes += ["provisional, as no trial has completed"] * (best.state != "completed")
    lines.append(
        f"{title}: trial {best.id}{''.join(f' ({note})' for note in notes)}, "
        f"{record.study['objective']} {words.number(best.score)}{_evaluation(best)}"
        f"{' in the search' if record.evidence else ''}"
    )
    if best.searched:
        lines.append(f"  {words.settings(best.searched)}")
    first = record.trials[0]
    lines += confirmation_lines(record)
    if (
        first.origin == "baseline"
        and first is not best
        and not (record.confirmed or {}).get("baseline")
    ):
        unfinished = f" ({first.state})" * (first.state != "completed")
        lines.append(f"Baseline: {words.number(first.score)}{_evaluation(first)}{unfinished}")
    lines += [f"Warning: {warning}" for warning in record.warnings]
    return [*lines, _next(record)]


def _next(record: StudyRecord) -> str:
    folder, there = record.folder, ("--address", record.address) if record.address else ()
    if record.state == "interrupted":
        return f"Next: {words.command('resume', folder, *there)}"
    if record.best() is None:
        return f"Next: {words.command('show', folder, 0, *there)}"
    if record.state != "running" and not there and (folder / BEST).exists():
        return f"Next: {words.command('train', folder / BEST)}"
    return f"Next: {words.command('export', folder, *there)}"


def _evaluation(trial: TrialRecord) -> str:
    value = trial.metrics.get("eval_return")
    if value is None or trial.config["objective"] == "eval_return":
        return cut_episodes(trial)
    return f", greedy evaluation {words.number(value)}{cut_episodes(trial)}"


def cut_episodes(trial: TrialRecord) -> str:
    """To follow a score."""
    cut = trial.metrics.get("eval_cut_episodes")
    return f" (evaluation episodes cut before their end: {words.number(cut)})" if cut else ""
