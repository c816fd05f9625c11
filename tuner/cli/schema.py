from tuner.cli import common


def schema(output: common.Output = None, as_json: common.AsJson = False) -> None:
    """Print or write the JSON Schema of study files, for an editor's completion and checks."""
    from tuner.app.schema import export_schema

    text = export_schema(output, common.print_error)
    if output is None or as_json:
        print(text, end="")
    if output:
        line = f"# yaml-language-server: $schema={output.name}"
        common.print_error(f"Wrote {output}. To use it, begin a study in that folder with:\n{line}")
