from typing import Annotated

import typer

from tuner.cli import common


def init(
    env: Annotated[
        str, typer.Option(help="A Gymnasium id, module:attribute or file.py:attribute.")
    ],
    output: common.Output = None,
    algorithm: Annotated[
        str | None, typer.Option(help="The algorithm to tune. By default, dqn or sac.")
    ] = None,
    overrides: common.Overrides = None,
    as_json: common.AsJson = False,
) -> None:
    """Write a commented study for an environment, by default to a file named after it."""
    answer = common.reserve_stdout(as_json)
    from tuner.app.init import init_study

    file, study, config, summary = init_study(env, output, algorithm, overrides or ())
    print(f"{summary}\nWrote {file}, which tunes {config.algorithm} over {config.steps:,} steps.")
    common.print_next("plan", file)
    answer({"file": str(file), "study": study})
