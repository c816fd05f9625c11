"""`export`: the winner as a study file or an RL Zoo entry, or a policy as an ONNX model."""

from enum import StrEnum
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from trainables.common.extras import EXTRAS
from trainables.common.settings import install
from tuner.app.callbacks import OnText
from tuner.app.outputs import is_stream, write_output
from tuner.app.policies import PolicyChoice
from tuner.app.status import read_study
from tuner.core.errors import InputError, TunerError
from tuner.exchange.common.notes import section
from tuner.results.export import describe, export_command, export_json, export_yaml
from tuner.results.record import StudyRecord
from tuner.results.script_export import shell_lines
from tuner.results.trial_record import TrialRecord

Format = StrEnum("Format", ["yaml", "json", "sb3", "onnx", "command"])


def export_study(
    folder: Path,
    format: Format | None,
    output: Path | None,
    choice: PolicyChoice,
    address: str | None,
    note: OnText,
) -> dict[str, Any]:
    """Returns the `trial`, the exported `text` if it is not ONNX, and the format's summary.

    The default `format` is the command line for a script, and otherwise YAML.
    `choice` selects the weights of an ONNX model. The other formats describe the winner.
    """
    if format == Format.onnx:
        if address:
            fix = "Export it there, or copy the study's folder here."
            raise InputError(f"--address: the weights for onnx are on the cluster. {fix}")
        return _export_onnx(folder, output, choice, note)
    for name in ("trial", "seed", "task", "saved"):
        if getattr(choice, name) is not None:
            raise InputError(f"--{name}: picks the weights for --format onnx. Leave it out.")
    record = read_study(folder, address, note)
    if (best := record.best()) is None:
        raise TunerError(f"{folder}: there is no winner to export. `status` shows why.")
    if best.state != "completed":
        note(f"Trial {best.id} is provisional: no trial has completed.")
    if record.is_script and format in (None, Format.command):
        return _export_command(record, best, output, note)
    if format == Format.command:
        raise InputError("--format command: is for a study that tunes a script. Use yaml.")
    if format == Format.sb3 and record.is_script:
        raise InputError("--format sb3: only the script knows what it trains. Leave it out.")
    if format != Format.sb3:
        render = export_json if format == Format.json else export_yaml
        if output:
            home = None if is_stream(output) else output.parent
            _write(output, render(record, best, home), f"trial {best.id}", note)
        return {"trial": best.id, "text": render(record, best, None)}
    if output and output.suffix not in (".yml", ".yaml"):
        raise InputError(f"{output}: RL Zoo would not read it as YAML. End it in .yml.")
    from tuner.exchange.sb3.export import zoo_file

    text, commands, dropped = zoo_file(record, best, output or Path("zoo.yml"))
    if output:
        _write(output, text, f"trial {best.id}", note)
    for line in section("Not expressed", dropped) + [f"Next: {one}" for one in commands if output]:
        note(line)
    lost = [{"key": one.key, "message": one.message} for one in dropped]
    return {"trial": best.id, "text": text, "commands": commands, "not_expressed": lost}


def _export_command(
    record: StudyRecord, best: TrialRecord, output: Path | None, note: OnText
) -> dict[str, Any]:
    lines = shell_lines(record, best, Path.cwd())
    if output:
        _write(output, export_command(record, best), f"trial {best.id}", note)
    else:
        note("\n".join(describe(record, best)))
    return {"trial": best.id, "text": "".join(f"{line}\n" for line in lines), "commands": lines}


def _export_onnx(
    folder: Path, output: Path | None, choice: PolicyChoice, note: OnText
) -> dict[str, Any]:
    if missing := [name for name in EXTRAS["onnx"].modules if find_spec(name) is None]:
        raise InputError(f"--format onnx: needs {' and '.join(missing)}. Run: {install('onnx')}")
    if output is None:
        raise InputError("--format onnx: writes a file. Name it, as in -o policy.onnx.")
    from tuner.app.playing.loading import build_policy
    from tuner.exchange.onnx import verified_model

    record = read_study(folder, warn=note)
    trial, policy = build_policy(record, choice)
    model, checked = verified_model(record, trial, policy)
    _write(output, model, f"trial {trial}, seed {policy.config.seed},", note)
    document = {"trial": trial, "seed": policy.config.seed} | checked._asdict()
    for side, ports in (("in", checked.inputs), ("out", checked.outputs)):
        document[f"{side}puts"] = [port._asdict() for port in ports]
        for name, kind, shape in ports:
            note(f"  {side:<3} {name}: {kind}[{', '.join(map(str, shape))}]")
    note(f"Matches the policy in ONNX Runtime, on {checked.observations} observations.")
    return document


def _write(output: Path, content: str | bytes, what: str, note: OnText) -> None:
    write_output(output, content, note)
    note(f"Wrote {what} to {output}")
