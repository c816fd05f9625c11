from typing import Annotated

import typer

from tuner.app.export import Format, export_study
from tuner.app.policies import PolicyChoice
from tuner.cli import common, options
from tuner.cli.common import print_error
from tuner.cli.streams import print_document


def export(
    folder: common.FolderArgument,
    output: common.Output = None,
    format: Annotated[
        Format | None,
        typer.Option(help="By default yaml, or json or onnx by FILE's suffix. sb3 is for RL Zoo."),
    ] = None,
    trial: options.Trial = None,
    seed: options.Seed = None,
    task: options.Task = None,
    saved: options.Saved = None,
    address: common.Dashboard = None,
    trust: options.Trust = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="Same as --format json. For sb3 and onnx, a summary.")
    ] = False,
) -> None:
    """Export the winner: as a study file that retrains it, for RL Zoo, or as an ONNX policy."""
    by_suffix = {".json": Format.json, ".onnx": Format.onnx}
    format = format or by_suffix.get(output.suffix if output else "", Format.yaml)
    if as_json and format == Format.yaml:
        format = Format.json
    answer = common.reserve_stdout(as_json and format != Format.json)
    choice = PolicyChoice(trial, seed, task, saved)
    result = export_study(folder, format, output, choice, address, print_error)
    document = {"trial": result.trial, "file": output and str(output)}
    if output:
        which = f", seed {result.seed}," if result.verification else ""
        print_error(f"Wrote trial {result.trial}{which} to {output}")
    if format == Format.json if as_json else output is None:
        print_document(result.text)
    if zoo := result.zoo:
        commands = [f"Next: {command}" for command in zoo.commands if output]
        for line in zoo.dropped_lines + commands:
            print_error(line)
        lost = [{"key": note.key, "message": note.message} for note in zoo.dropped]
        answer(document | {"text": zoo.text, "commands": zoo.commands, "not_expressed": lost})
    if checked := result.verification:
        sides = {"inputs": checked.inputs, "outputs": checked.outputs}
        for side, ports in sides.items():
            for name, kind, shape in ports:
                dimensions = ", ".join(map(str, shape))
                print_error(f"  {side.removesuffix('puts'):<3} {name}: {kind}[{dimensions}]")
        print_error(f"Matches the policy in ONNX Runtime, on {checked.observations} observations.")
        described = {side: [port._asdict() for port in ports] for side, ports in sides.items()}
        answer(document | {"seed": result.seed} | checked._asdict() | described)
