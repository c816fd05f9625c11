"""`tuner schema`"""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from tuner.app.outputs import write_output
from tuner.cli import common


def schema(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write to this file.")
    ] = None,
    as_json: common.AsJson = False,
) -> None:
    """Print or write the JSON Schema of study files, for an editor's completion and checks."""
    from tuner.study.schema.json_schema import json_schema

    text = json.dumps(json_schema(), indent=1) + "\n"
    if output is None or as_json:
        print(text, end="")
    if output is None:
        return
    is_a_schema = output.is_file() and output.read_bytes().startswith(text[:80].encode())
    write_output(output, text, common.print_error, new=not is_a_schema)
    line = f"# yaml-language-server: $schema={output.name}"
    print(f"Wrote {output}. Begin a study beside it with:\n{line}", file=sys.stderr)
