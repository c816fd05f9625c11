"""Trains one configuration: a study of one run, on the local executor."""

import time
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from trainables.common import file_use
from trainables.common.isolation import isolating
from trainables.common.settings import SettingError
from trainables.config import TrainingConfig
from trainables.script.config import ScriptConfig, config_of
from trainables.training.probe import probe
from tuner.app.outcome import Outcome
from tuner.app.session import Needs, Session
from tuner.core.clock import Clock
from tuner.core.errors import InputError
from tuner.engine import resuming
from tuner.engine.single_run import SingleRunController
from tuner.engine.stages import Stages
from tuner.engine.versioning import StudyCode
from tuner.executors.base import Executor
from tuner.report.text.resumption import resume_line
from tuner.results import files, journal
from tuner.results.events import Requeued, TrialAdded
from tuner.results.reader import read_record
from tuner.results.record import StudyRecord
from tuner.results.recorder import Recorder
from tuner.space.plain import unescape
from tuner.study.load import load_study
from tuner.study.plan import plan_training
from tuner.study.study import Study, as_written

SETTINGS_THAT_APPLY = {"time_limit", "storage", "checkpoint_every", "wandb"}


def train(
    session: Session, study: str, out: Path | None = None, overrides: Sequence[str] = ()
) -> Outcome:
    """Continues the training in `out`, if it holds the same one."""
    file_use.watch()
    stored = read_record(out).study if out is not None and journal.exists(out) else None
    return start_training(session, load_study(study, overrides, stored), out)


def start_training(session: Session, study: Study, out: Path | None) -> Outcome:
    probed, warn = study.baseline or study.template.baseline({}), session.display.warn
    compile, warnings = plan_training(study, probed)
    for warning in warnings:
        warn(warning)
    config = probed.config.model_copy(update={"compile": compile})
    written = as_written(config)
    settings = study.settings.model_dump(mode="json", include=SETTINGS_THAT_APPLY)
    if out is not None and journal.exists(out):
        with closing(Recorder.take(out)) as recorder:
            _refuse_if_different(recorder.record, written)
            code = StudyCode(recorder, warn, session.started)
            return continue_training(session, recorder, code, settings, study.code_folders)
    name, repeatable = study.settings.name, study.findings.repeatable
    folder = files.new_study_folder(out, f"{name}-train")
    stored = {"name": name} | written | {k: v for k, v in settings.items() if v is not None}
    recorder = Recorder.create(folder, stored, study.code_folders, repeatable=repeatable)
    code = StudyCode(recorder, warn, session.started)
    code.begin(study.import_paths, None)
    return _drive(session, recorder, code, config)


def continue_training(
    session: Session,
    recorder: Recorder,
    code: StudyCode,
    changes: dict[str, Any],
    import_paths: Sequence[Path],
) -> Outcome:
    """Does nothing to a training that has ended."""
    record = recorder.record
    has_checkpoints = any(trial.checkpoints for trial in record.trials)
    if record.state not in ("running", "interrupted") and not has_checkpoints:
        return Outcome(record)
    with isolating(False):
        code.restore(import_paths)
        with code.loading():
            try:
                config = probe(_training_config(record.study | changes)).config
            except SettingError as error:
                raise InputError(f"{record.folder}: cannot be trained here. {error}") from None
        code.verify(config)
        return _drive(session, recorder, code, config, changes)


def _drive(
    session: Session,
    recorder: Recorder,
    code: StudyCode,
    config: TrainingConfig,
    changes: dict[str, Any] | None = None,
) -> Outcome:
    """`changes` is None for a new training."""
    record, display = recorder.record, session.display
    study = record.study | (changes or {})

    def begin(_: Executor) -> SingleRunController:
        if changes is not None:
            recorder.reopen()
            resuming.apply_changes(recorder, changes)
            code.save()
        if not record.trials:
            recorder.write(TrialAdded(0, as_written(config), {}, "baseline", None))
        trial = record.trials[0]
        display.say(f"Training {config.title}. Results go to {record.folder}")
        if trial.interrupted or trial.checkpoints:
            recorder.write(Requeued(trial.key))
            display.say(resume_line(trial))
        clock = Clock(time.time(), study.get("time_limit") or float("inf"))
        stages = Stages(recorder, clock, display.warn)
        return SingleRunController(recorder, stages, display.warn, session.stops, code)

    here = replace(session, local=True, address=None)
    return here.drive(recorder, Needs(config, 0, study.get("storage")), begin, new=changes is None)


def _training_config(study: dict[str, Any]) -> TrainingConfig:
    keys = study.keys() & ScriptConfig.model_fields
    return config_of(unescape({k: v for k, v in study.items() if k in keys}))


def _refuse_if_different(record: StudyRecord, written: dict[str, Any]) -> None:
    stored = record.study
    if not record.is_search:
        with suppress(ValueError):  # written anew, as this version may have more keys
            stored = as_written(_training_config(stored))
    differing = [key for key, value in written.items() if stored.get(key) != value]
    if record.is_search or differing:
        what = "a search" if record.is_search else f"a training with other {', '.join(differing)}"
        raise InputError(
            f"{record.folder}: already holds {what}, and a study is never overwritten. "
            "Give --out a new folder."
        )
