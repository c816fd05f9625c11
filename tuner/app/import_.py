"""`import`: converts a W&B sweep or an RL Zoo entry to a study file."""

from collections.abc import Sequence
from pathlib import Path

from tuner.app.outputs import is_stream, write_output
from tuner.exchange.common.draft import Draft
from tuner.exchange.importing import convert_file


def import_study(
    file: Path,
    output: Path | None,
    env: str | None,
    algorithm: str | None,
    overrides: Sequence[str],
) -> Draft:
    home = output.parent if output and not is_stream(output) else Path.cwd()
    result = convert_file(file.expanduser(), env, algorithm, overrides, home)
    if output:
        write_output(output, result.text, new=True)
    return result
