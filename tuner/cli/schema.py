from pathlib import Path

from tuner.cli import options, printing


def schema(output: Path | None = options.OUTPUT, as_json: bool = options.JSON) -> None:
    """Print or write the JSON Schema of study files, for an editor's completion and checks."""
    from tuner.app.schema import export_schema

    text = export_schema(output, printing.note)
    if output is None or as_json:
        print(text, end="")
    if output:
        line = f"# yaml-language-server: $schema={output.name}"
        printing.note(f"Wrote {output}. To use it, begin a study in that folder with:\n{line}")
