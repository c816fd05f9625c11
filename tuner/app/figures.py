"""`report -o figure.pdf`: draws a figure for a paper, and writes its numbers beside it."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from tuner.app.callbacks import OnText
from tuner.app.outputs import check_output, is_stream, set_aside, write_output
from tuner.app.report import read_studies, warn_of_damage
from tuner.core import words
from tuner.core.errors import InputError
from tuner.report.analysis.outcome import Outcome
from tuner.report.compare import comparison
from tuner.report.compare.formats import rows_as_csv
from tuner.report.figures.drawing import draw
from tuner.report.figures.numbers import Numbers, numbers_of

COLUMN_WIDTH = 3.25  # inches, as in two-column proceedings


def write_figure(
    folders: Sequence[Path],
    output: Path | None,
    format: str,
    labels: Sequence[str],
    tasks: Sequence[str],
    panels: Sequence[str],
    width: float | None,
    warn: OnText,
) -> tuple[list[Path], list[Outcome], list[str]]:
    """Returns the figure's file followed by the CSV files, the studies, and warnings."""
    output = output or (folders[0] if len(folders) == 1 else Path()) / f"figure.{format}"
    if is_stream(output):
        raise InputError(f"{output}: a figure's numbers are written beside it. Name a plain file.")
    check_output(output)
    for option, names in (("--label", labels), ("--task", tasks)):
        if names and (len(names) != len(folders) or not all(map(str.strip, names))):
            needed = words.counted(len(folders), "name")
            raise InputError(f"{option}: needs {needed}, one for each DIR and in their order.")
    studies = read_studies(folders)
    warn_of_damage(studies, warn)
    _refuse_opposite_modes(studies, tasks)
    numbers = numbers_of(studies, labels, tasks, panels)
    if not (numbers.curves or numbers.cost or numbers.iqm or numbers.improvement):
        need = "cost needs a search, iqm fresh seeds, and improvement those of two methods"
        causes = numbers.warnings or [f"The panel {need}."]
        raise InputError("\n".join([f"{output}: there is nothing to draw.", *causes]))
    with warnings.catch_warnings(record=True, action="always") as caught:
        files: dict[Path, str | bytes] = {output: draw(numbers, format, width or COLUMN_WIDTH)}
    outdated = []
    for name, rows in numbers.tables.items():
        beside = output.with_name(f"{output.stem}-{name}.csv")
        if rows:
            check_output(beside)
            files[beside] = rows_as_csv([row._asdict() for row in rows])
        elif output.exists() and beside.is_file():
            check_output(beside)
            outdated.append(beside)
    for path, content in files.items():
        write_output(path, content, warn)
    for path in outdated:
        warn(f"{path} belongs to the earlier figure, and is now {set_aside(path)}.")
    drawn = dict.fromkeys(_in_words(one) for one in caught if one.category is UserWarning)
    return list(files), studies, [*numbers.warnings, *_on_budgets(numbers), *drawn]


def _refuse_opposite_modes(studies: Sequence[Outcome], tasks: Sequence[str]) -> None:
    modes: dict[str, str] = {}
    for task, study in zip(tasks, studies, strict=False):
        if modes.setdefault(task, study.record.objective.mode) != study.record.objective.mode:
            raise InputError(
                f"--task {task}: one study minimises its score, and another maximises it. "
                "Give them different tasks."
            )


def _on_budgets(numbers: Numbers) -> list[str]:
    """A table's warnings, for each task alone, as a figure keeps tasks apart."""
    tasks = defaultdict(list)
    for entry in (entry for entry in numbers.entries if not entry.is_baseline):
        tasks[entry.task].append(entry.outcome)
    return [one for own in tasks.values() for one in comparison.warnings(own, one_task=True)]


def _in_words(warning: warnings.WarningMessage) -> str:
    if (text := str(warning.message)).startswith("Glyph"):
        return "The figure's font lacks some letters of a name. --label gives another."
    return text
