"""`tuner export`"""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from tuner.cli import common
from tuner.errors import InputError, TunerError
from tuner.results.export import export_json, export_yaml


class Format(StrEnum):
    yaml = "yaml"
    json = "json"


def export(
    folder: common.FolderArgument,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write to this file.")
    ] = None,
    format: Annotated[
        Format | None, typer.Option(help="By default yaml, or json for a FILE named so.")
    ] = None,
    address: common.Dashboard = None,
    as_json: Annotated[bool, typer.Option("--json", help="The same as --format json.")] = False,
) -> None:
    """Print or write the best configuration, as a study file that retrains it."""
    record = common.read_study(folder, address)
    best = record.best()
    if best is None:
        raise TunerError(f"{folder}: no trial has a score that can win, so there is no export.")
    if best.state != "completed":
        print(f"Trial {best.id} is provisional: no trial has completed.", file=sys.stderr)
    named_json = format is None and output is not None and output.suffix == ".json"
    write = export_json if as_json or named_json or format == Format.json else export_yaml
    if output is None:
        print(write(record, best, None), end="")
        return
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_text(write(record, best, output.parent), encoding="utf-8")
    except OSError as error:
        raise InputError(f"{output}: cannot be written: {error.strerror}.") from None
    print(f"Wrote trial {best.id} to {output}", file=sys.stderr)
    if as_json:
        print(export_json(record, best, None), end="")
