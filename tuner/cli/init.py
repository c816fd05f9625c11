from pathlib import Path

from typer import Option

from tuner.cli import options, printing


def init(
    env: str = Option(help="A Gymnasium id, module:attribute or file.py:attribute."),
    output: Path | None = options.OUTPUT,
    algorithm: str | None = Option(None, help="The algorithm to tune. By default, one that fits."),
    overrides: list[str] | None = options.OVERRIDES,
    as_json: bool = options.JSON,
) -> None:
    """Write a commented study for an environment, by default to a file named after it."""
    answer = printing.reserve_stdout(as_json)
    from tuner.app.init import init_study

    file, study = init_study(env, output, algorithm, overrides or (), print)
    printing.print_next("plan", file)
    answer({"file": str(file), "study": study})
