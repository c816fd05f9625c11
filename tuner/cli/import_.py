import contextlib
import sys
from pathlib import Path

from typer import Argument, Option

from tuner.cli import options, printing
from tuner.core import words


def import_(
    file: Path = Argument(metavar="FILE", help="A W&B sweep, or RL Zoo's hyperparameters."),
    output: Path | None = options.OUTPUT,
    env: str | None = Option(None, metavar="ID", help="The environment. It selects Zoo's entry."),
    algorithm: str | None = Option(
        None, metavar="NAME", help="The algorithm, if FILE does not name it."
    ),
    keep_program: bool = Option(
        False, "--keep-program", help="Tune the sweep's own program, with its own names."
    ),
    overrides: list[str] | None = options.OVERRIDES,
    as_json: bool = options.JSON,
) -> None:
    """Convert a W&B sweep or an RL Zoo entry to a study, and list what does not carry over."""
    answer = printing.reserve_stdout(as_json)
    from tuner.app.import_ import import_study

    with contextlib.redirect_stdout(sys.stderr):  # environments print as they are built
        result = import_study(file, output, env, algorithm, overrides or (), keep_program)
    if not (output or as_json):
        printing.print_document(result.text)
    for line in result.summary(with_places=True):
        printing.note(line)
    if output:
        printing.note(f"Wrote {output}\nNext: {words.command('check', output)}")
    notes = {"not_carried_over": result.dropped, "notes": result.notes}
    document = {"study": result.study, "file": output and str(output), "renamed": result.renames}
    answer(document | {key: [note._asdict() for note in some] for key, some in notes.items()})
