"""Exports a policy as an ONNX model, and verifies that both act alike."""

import contextlib

from trainables.evaluation.portable.actor import Actor, NotExportable
from trainables.evaluation.portable.model import export_model
from trainables.evaluation.portable.verification import (
    OutputMismatch,
    Verification,
    plays_masked,
    verify,
)
from trainables.policy import Policy
from tuner.core.errors import InputError, TunerError
from tuner.results.record import StudyRecord


def verified_model(record: StudyRecord, trial: int, policy: Policy) -> tuple[bytes, Verification]:
    which, config = f"{record.folder}: trial {trial}", policy.config
    facts = {
        "study": record.study["name"],
        "trial": str(trial),
        "seed": str(config.seed),
        "algorithm": config.algorithm,
        "env": config.first_env.id,
    }
    with contextlib.chdir(record.playing_dir), contextlib.closing(policy.make_env()) as env:
        try:
            actor = Actor(policy, plays_masked(policy, env))
            model = export_model(actor, facts)
        except NotExportable as cause:
            raise InputError(f"{which} cannot be written as ONNX, because {cause}.") from None
        try:
            return model, verify(model, actor, policy, env)
        except OutputMismatch as cause:
            raise TunerError(f"{which}: its ONNX model was not written, as {cause}.") from None
