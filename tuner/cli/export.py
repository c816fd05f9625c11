from pathlib import Path

from typer import Option

from tuner.app.export import Format, export_study
from tuner.app.policies import PolicyChoice
from tuner.cli import options, printing


def export(
    folder: Path = options.FOLDER,
    output: Path | None = options.OUTPUT,
    format: Format | None = Option(
        None,
        help="By FILE's suffix, or else yaml, or for a script its command. sb3 is for RL Zoo.",
    ),
    trial: int | None = options.TRIAL,
    seed: int | None = options.SEED,
    task: int | None = options.TASK,
    saved: str | None = options.SAVED,
    address: str | None = options.DASHBOARD,
    trust: bool = options.TRUST,
    as_json: bool = Option(
        False, "--json", help="Same as --format json. For the other formats, a summary."
    ),
) -> None:
    """Export the winner: as a study file or command that retrains it, for RL Zoo, or as ONNX."""
    suffix = output.suffix[1:].replace("yml", "yaml") if output else ""
    format = format or (Format(suffix) if suffix in ("yaml", "json", "onnx") else None)
    if as_json and format in (None, Format.yaml):
        format = Format.json
    answer = printing.reserve_stdout(as_json and format != Format.json)
    choice = PolicyChoice(trial, seed, task, saved)
    exported = export_study(folder, format, output, choice, address, printing.note)
    if format == Format.json if as_json else output is None:
        printing.print_document(exported["text"])
    answer(exported | {"file": output and str(output)})
