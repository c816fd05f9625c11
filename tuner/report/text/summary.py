"""A study's table of trials and its verdict, for the terminal."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style
from rich.text import Text

from tuner.core import words
from tuner.report.text.ablation import ablation_lines
from tuner.report.text.confirmation import confirmation_lines
from tuner.report.text.steering import request_lines
from tuner.results import feasibility, growth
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
        """Escapes control characters. Every string that is printed passes through here."""
        return super().render_str(words.visible(text), **options)


def make_console(stderr: bool = False) -> Console:
    """A console that interprets no markup, and wraps no line that goes to a file."""
    probe = Console(stderr=stderr)
    width = None if probe.is_terminal else UNBOUNDED_WIDTH
    # With an explicit file, the console keeps its stream when `sys.stdout` is redirected.
    return _TextConsole(file=probe.file, width=width, markup=False, highlight=False, emoji=False)


def trial_table(record: StudyRecord, trials: Sequence[TrialRecord], width: int) -> Segments:
    """Searched keys get a column each, as far as `width` allows.

    Laid out here, because rich's `Table` takes two to three seconds for a thousand rows.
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
    for name in record.objective.constrained:  # the spaces keep it apart from a searched key
        columns[f"{name}  "] = [_constrained_cell(trial, name) for trial in trials]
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


def _constrained_cell(trial: TrialRecord, name: str) -> str:
    value = trial.metrics.get(name)
    broken = {bound.metric for bound in trial.objective.broken(trial.metrics)}
    return words.number(value) + (" !" if value is not None and name in broken else "  ")


def _aligned(cells: list[str], left: bool) -> list[str]:
    lengths = [cell_len(cell) for cell in cells]
    longest = max(lengths)
    gaps = (" " * (longest - length) for length in lengths)
    return [cell + gap if left else gap + cell for cell, gap in zip(cells, gaps, strict=True)]


def trial_counts(record: StudyRecord) -> str:
    counts = Counter(trial.state for trial in record.trials)
    trials = ", ".join(f"{count} {state}" for state, count in counts.items()) or "no trials"
    runs = words.counted(len(record.confirmation_runs), "confirmation run")
    return f"{trials}; {runs}" if record.confirmation_runs else trials


def verdict(record: StudyRecord) -> list[str]:
    """The study's state, its winner, and the next command to type."""
    elapsed = words.duration(record.seconds)
    lines = [f"{record.study['name']}: {record.state} after {elapsed} ({trial_counts(record)})."]
    if record.reason:
        lines += words.sentence(record.reason).split("\n")
    if best := record.best():
        lines += _winner_lines(record, best)
    lines += ablation_lines(record) + request_lines(record)
    if record.trials or record.state == "interrupted":
        lines.append(f"Next: {_next_command(record)}")
    return list(map(words.visible_line, lines))


def _winner_lines(record: StudyRecord, best: TrialRecord) -> list[str]:
    title = "Winner" if record.state == "finished" else "Best so far"
    notes = ["the baseline"] * (best.origin == "baseline" and len(record.trials) > 1)
    notes += ["provisional, as no trial has completed"] * (best.state != "completed")
    notes += ["breaks the constraints"] * (feasibility.winner_is_feasible(record) is False)
    lines = [
        f"{title}: trial {best.id}{''.join(f' ({note})' for note in notes)}, "
        f"{record.objective} {words.number(best.score)}{_evaluation(best)}"
        f"{' in the search' if record.evidence else ''}"
    ]
    if record.objective.bounds:
        lines.append(f"  {feasibility.standing(record.objective, best.metrics)}")
    if best.searched:
        lines.append(f"  {words.settings(best.searched)}")
    first = record.trials[0]
    lines += confirmation_lines(record)
    baseline_confirmed = (record.confirmed or {}).get("baseline")
    if first.origin == "baseline" and first is not best and not baseline_confirmed:
        note = f" ({first.state})" * (first.state != "completed")
        note += " (breaks the constraints)" * (first.feasible is False)
        lines.append(f"Baseline: {words.number(first.score)}{_evaluation(first)}{note}")
    return lines + [f"Warning: {warning}" for warning in record.warnings]


def _next_command(record: StudyRecord) -> str:
    folder, there = record.folder, ("--address", record.address) if record.address else ()
    is_steered = record.requests and record.state != "running" and growth.has_work(record, {})
    if record.state == "interrupted" or is_steered:
        return record.resume_command()
    if record.best() is None:
        return words.command("show", folder, 0, *there)
    is_trainable = not (there or record.is_script) and (folder / BEST).exists()
    if record.state != "running" and is_trainable:
        return words.command("train", folder / BEST)
    return words.command("export", folder, *there)


def _evaluation(trial: TrialRecord) -> str:
    value, cut = trial.metrics.get("eval_return"), trial.metrics.get("eval_cut_episodes")
    note = f" (evaluation episodes cut before their end: {words.number(cut)})" if cut else ""
    if value is None or trial.objective.metric == "eval_return":
        return note
    return f", greedy evaluation {words.number(value)}{note}"
