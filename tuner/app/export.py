"""`export`: the winner as a study file or an RL Zoo entry, or a policy as an ONNX model."""

from enum import StrEnum
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tuner.app.callbacks import OnText, ignore
from tuner.app.outputs import is_stream, write_output
from tuner.app.policies import WINNER, PolicyChoice
from tuner.app.status import read_study
from tuner.core.errors import InputError, TunerError
from tuner.results.export import export_json, export_yaml

if TYPE_CHECKING:
    from trainables.evaluation.portable.verification import Verification
    from tuner.exchange.sb3.export import ZooFile


class Format(StrEnum):
    yaml = "yaml"
    json = "json"
    sb3 = "sb3"
    onnx = "onnx"


class ExportResult(NamedTuple):
    trial: int
    text: str = ""
    """What to print in place of a file. Empty for ONNX."""
    zoo: "ZooFile | None" = None
    seed: int | None = None
    verification: "Verification | None" = None


def export_study(
    folder: Path,
    format: Format,
    output: Path | None = None,
    choice: PolicyChoice = WINNER,
    address: str | None = None,
    warn: OnText = ignore,
) -> ExportResult:
    """`choice` selects the weights of an ONNX model. The other formats describe the winner."""
    if format == Format.onnx:
        if address:
            fix = "Export it there, or copy the study's folder here."
            raise InputError(f"--address: the weights for onnx are on the cluster. {fix}")
        return _export_onnx(folder, output, choice, warn)
    for name in ("trial", "seed", "task", "saved"):
        if getattr(choice, name) is not None:
            raise InputError(f"--{name}: picks the weights for --format onnx. Leave it out.")
    record = read_study(folder, address, warn)
    if (best := record.best()) is None:
        raise TunerError(f"{folder}: there is no winner to export. `status` shows why.")
    if best.state != "completed":
        warn(f"Trial {best.id} is provisional: no trial has completed.")
    if format == Format.sb3:
        if output and output.suffix not in (".yml", ".yaml"):
            raise InputError(f"{output}: RL Zoo would not read it as YAML. End it in .yml.")
        from tuner.exchange.sb3.export import zoo_file

        zoo = zoo_file(record, best, output or Path("zoo.yml"))
        if output:
            write_output(output, zoo.text, warn)
        return ExportResult(best.id, zoo.text, zoo)
    render = export_json if format == Format.json else export_yaml
    if output:
        home = None if is_stream(output) else output.parent
        write_output(output, render(record, best, home), warn)
    return ExportResult(best.id, render(record, best, None))


def _export_onnx(
    folder: Path, output: Path | None, choice: PolicyChoice, warn: OnText
) -> ExportResult:
    from trainables.common.extras import EXTRAS
    from trainables.common.settings import install

    if missing := [name for name in EXTRAS["onnx"].modules if find_spec(name) is None]:
        raise InputError(f"--format onnx: needs {' and '.join(missing)}. Run: {install('onnx')}")
    if output is None:
        raise InputError("--format onnx: writes a file. Name it, as in -o policy.onnx.")
    from tuner.app.playing.loading import build_policy
    from tuner.exchange.onnx import verified_model

    record = read_study(folder, warn=warn)
    trial, policy = build_policy(record, choice)
    model, verification = verified_model(record, trial, policy)
    write_output(output, model, warn)
    return ExportResult(trial, seed=policy.config.seed, verification=verification)
