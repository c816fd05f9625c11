"""`tuner export`"""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from tuner.app.outputs import is_stream, write_output
from tuner.app.policies import policy_of
from tuner.app.studies import read_study
from tuner.cli import common, playing
from tuner.cli.options import Trust
from tuner.cli.streams import print_document
from tuner.core.errors import InputError, TunerError
from tuner.results.export import export_json, export_yaml
from tuner.results.record import StudyRecord
from tuner.results.trial_record import TrialRecord
from tuner.results.weights import find_trial


class Format(StrEnum):
    yaml = "yaml"
    json = "json"
    sb3 = "sb3"
    onnx = "onnx"


BY_SUFFIX = {".json": Format.json, ".onnx": Format.onnx}


def export(
    folder: common.FolderArgument,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write to this file.")
    ] = None,
    format: Annotated[
        Format | None,
        typer.Option(help="By default yaml, or json or onnx for a FILE named so. sb3 is RL Zoo's."),
    ] = None,
    trial: playing.Trial = None,
    seed: playing.Seed = None,
    task: playing.Task = None,
    saved: playing.Saved = None,
    address: common.Dashboard = None,
    trust: Trust = False,
    as_json: Annotated[
        bool,
        typer.Option("--json", help="The same as --format json. For sb3 and onnx, what was made."),
    ] = False,
) -> None:
    """Export the winner: as a study file that retrains it, for RL Zoo, or as an ONNX policy."""
    format = format or BY_SUFFIX.get(output.suffix if output else "", Format.yaml)
    if format == Format.onnx:
        if address:
            mend = "Export it there, or copy the study's folder here."
            raise InputError(f"--address: the weights for onnx lie on the cluster. {mend}")
        _onnx(folder, output, trial, seed, task, saved, as_json)
        return
    for name, value in {"trial": trial, "seed": seed, "task": task, "saved": saved}.items():
        if value is not None:
            raise InputError(f"--{name}: picks the weights for --format onnx. Leave it out.")
    record = read_study(folder, address, common.print_error)
    best = record.best()
    if best is None:
        raise TunerError(f"{folder}: no trial has a score that can win, so there is no export.")
    if best.state != "completed":
        print(f"Trial {best.id} is provisional: no trial has completed.", file=sys.stderr)
    if format == Format.sb3:
        _sb3(record, best, output, as_json)
        return
    write = export_json if as_json or format == Format.json else export_yaml
    if output is None:
        print_document(write(record, best, None))
        return
    home = None if is_stream(output) else output.parent
    _write(output, write(record, best, home), f"trial {best.id}")
    if as_json:
        print(export_json(record, best, None), end="")


def _write(output: Path, content: str | bytes, what: str) -> None:
    write_output(output, content, common.print_error)
    print(f"Wrote {what} to {output}", file=sys.stderr)


def _sb3(record: StudyRecord, best: TrialRecord, output: Path | None, as_json: bool) -> None:
    if output and output.suffix not in (".yml", ".yaml"):
        raise InputError(f"{output}: RL Zoo would not read it as YAML. End it in .yml.")
    answer = common.reserve_stdout(as_json)
    from tuner.exchange.notes import section
    from tuner.exchange.sb3 import LOST, zoo_file

    made = zoo_file(record, best, output or Path("zoo.yml"))
    if output:
        _write(output, made.text, f"trial {best.id}")
    elif not as_json:
        print_document(made.text)
    commands = [f"Next: {command}" for command in made.commands if output]
    for line in (*section(LOST, made.lost), *commands):
        print(line, file=sys.stderr)
    answer(
        {
            "trial": best.id,
            "file": output and str(output),
            "text": made.text,
            "commands": made.commands,
            "not_expressed": [{"key": one.key, "message": one.message} for one in made.lost],
        }
    )


def _onnx(
    folder: Path,
    output: Path | None,
    trial: int | None,
    seed: int | None,
    task: int | None,
    saved: str | None,
    as_json: bool,
) -> None:
    from tuner.exchange import onnx

    onnx.check_installed()
    if output is None:
        raise InputError("--format onnx: writes a file. Name it, as in -o policy.onnx.")
    answer = common.reserve_stdout(as_json)
    record = read_study(folder, warn=common.print_error)
    chosen = find_trial(record, trial)
    policy = policy_of(record, chosen, seed, task, saved)
    model, proof = onnx.proven_model(record, chosen, policy)
    _write(output, model, f"trial {chosen.id}, seed {policy.config.seed},")
    for side, ports in (("in ", proof.inputs), ("out", proof.outputs)):
        for name, kind, shape in ports:
            print(f"  {side} {name}: {kind}[{', '.join(map(str, shape))}]", file=sys.stderr)
    seen = f"{proof.observations} observations"
    print(f"In ONNX Runtime it acts as the policy does, on {seen}.", file=sys.stderr)
    answer(
        {"trial": chosen.id, "seed": policy.config.seed, "file": str(output)}
        | proof._asdict()
        | {side: [p._asdict() for p in getattr(proof, side)] for side in ("inputs", "outputs")}
    )
