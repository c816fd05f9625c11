"""`schema`: the JSON Schema of study files."""

import json
from pathlib import Path

from tuner.app.callbacks import OnText
from tuner.app.outputs import write_output
from tuner.study.schema.json_schema import json_schema


def export_schema(output: Path | None, warn: OnText) -> str:
    """Returns the schema, and writes it to `output` if given. Only a schema is ever replaced."""
    text = json.dumps(json_schema(), indent=1) + "\n"
    if output:
        is_schema = output.is_file() and output.read_bytes().startswith(text[:80].encode())
        write_output(output, text, warn, new=not is_schema)
    return text
