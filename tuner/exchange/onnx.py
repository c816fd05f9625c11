"""A trial's policy as an ONNX model that has been seen to act as it does."""

import contextlib
from importlib.util import find_spec
from typing import TYPE_CHECKING

from trainables.common.extras import EXTRAS
from trainables.common.settings import install
from tuner.core.errors import InputError, TunerError
from tuner.results.record import StudyRecord

if TYPE_CHECKING:
    from trainables.evaluation.portable.verification import Verification
    from trainables.policy import Policy


def check_installed() -> None:
    if missing := [name for name in EXTRAS["onnx"].modules if find_spec(name) is None]:
        raise InputError(f"--format onnx: needs {' and '.join(missing)}. Run: {install('onnx')}")


def verified_model(
    record: StudyRecord, trial: int, policy: "Policy"
) -> tuple[bytes, "Verification"]:
    from trainables.evaluation.portable.actor import Actor, NotExportable
    from trainables.evaluation.portable.model import export_model
    from trainables.evaluation.portable.verification import OutputMismatch, verify

    which, config = f"{record.folder}: trial {trial}", policy.config
    try:
        actor = Actor(policy)
    except NotExportable as cause:
        raise InputError(f"{which} cannot be written as ONNX, because {cause}.") from None
    facts = {
        "study": record.study["name"],
        "trial": str(trial),
        "seed": str(config.seed),
        "algorithm": config.algorithm,
        "env": config.first_env.id,
    }
    model = export_model(actor, facts)
    with contextlib.chdir(record.playing_dir), contextlib.closing(policy.make_env()) as env:
        try:
            return model, verify(model, actor, policy, env)
        except OutputMismatch as cause:
            raise TunerError(f"{which}: its ONNX model was not written, as {cause}.") from None
