"""What `train` and `resume` share: one trial in this process, from its checkpoint if it has one."""

import sys
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import typer

from tuner.cli import common
from tuner.cli.signals import Signals, Stopped
from tuner.core import words
from tuner.core.errors import InputError, TunerError
from tuner.engine import ending, resuming
from tuner.report.documents import training_document
from tuner.report.text.resumption import restoration_notice, resume_line
from tuner.report.text.summary import make_console
from tuner.results.trial_record import UNFINISHED, TrialRecord

if TYPE_CHECKING:
    from trainables.config import TrainingConfig
    from trainables.worker.runner import Trial
    from tuner.engine.versioning import StudyCode
    from tuner.results.recorder import Recorder


def train_on(
    recorder: "Recorder",
    code: "StudyCode",
    changes: dict[str, Any],
    answer: Callable[[dict[str, Any]], None],
    import_paths: Sequence[Path] = (),
    new: bool = False,
) -> NoReturn:
    """A training that has ended is only told of again."""
    record, stopped = recorder.record, None
    if record.state in ("running", "interrupted") or any(t.checkpoints for t in record.trials):
        if not new:
            code.restore(import_paths)
        try:
            stopped = _carry_out(recorder, code, changes, new)
        except OSError as error:
            raise TunerError(common.give_up(record, recorder.stop, error)) from None
    (entry,) = record.trials
    answer(training_document(record))
    if stopped:
        saved = f"Its checkpoint is at step {entry.saved_steps:,}. " * bool(entry.checkpoints)
        again = words.command("resume", record.folder)
        print(f"Training was {stopped}. {saved}Next: {again}", file=sys.stderr)
        raise typer.Exit(stopped.exit_status)
    if record.state == "failed" and entry.state == "completed":
        raise TunerError(f"Training ended with no {entry.config['objective']}: {record.reason}.")
    if record.state == "failed":
        again = (
            f"\nTo go on from step {entry.saved_steps:,}: {words.command('resume', record.folder)}"
        )
        said = f"{entry.traceback or ''}Training {entry.state}: {entry.reason}"
        raise TunerError(said + again * bool(entry.checkpoints))
    cut = "" if entry.state == "completed" else f", when {entry.reason}"
    score = "has no value yet" if entry.score is None else entry.score
    print(f"{entry.config['objective']} {score} after {words.duration(entry.seconds)}{cut}.")
    if unended := entry.metrics.get("eval_cut_episodes"):
        print(f"Evaluation episodes cut before their end: {words.number(unended)}.")
    print(f"Next: {words.command('show', record.folder, 0)}")
    raise typer.Exit(0)


def _carry_out(
    recorder: "Recorder", code: "StudyCode", changes: dict[str, Any], new: bool
) -> Stopped | None:
    from trainables.worker.runner import CheckpointConfig, Trial
    from tuner.engine.checkpoints import CheckpointManager
    from tuner.study.study import as_written

    record, study = recorder.record, recorder.record.study | changes
    signals, keeper = Signals(record.folder), CheckpointManager(record, study.get("storage"))
    try:
        with code.loading():
            config = _config(study, record.folder)
        keeper.open()
    except InputError:
        if new:
            recorder.discard()
        raise
    if not new:
        code.verify(config)
        recorder.reopen()
        resuming.apply_changes(recorder, changes)
        code.save()
    if not record.trials:
        recorder.add_trial(as_written(config), {}, "baseline", None)
    (entry,) = record.trials
    where = ", ".join(env.id for env in config.envs)
    print(f"Training {config.algorithm} on {where}. Results go to {record.folder}", flush=True)
    if entry.interrupted or entry.checkpoints:
        recorder.requeue(entry)
        print(resume_line(entry), flush=True)
    deadline = study.get("time_limit") and time.time() + study["time_limit"]
    try:
        while entry.state == "pending":
            code.place(entry.key)
            keeping = CheckpointConfig(**keeper.keeping(entry))
            with closing(Trial(config, deadline, entry.steps, keeping)) as trial:
                _train(trial, entry, recorder, code, signals)
    except TunerError as error:
        recorder.stop("interrupted", str(error))
        raise
    keeper.sweep()
    if entry.state in UNFINISHED:
        recorder.stop("interrupted", str(signals.caught))
        return signals.caught
    if entry.state == "completed" and entry.score is None:
        recorder.stop("failed", ending.why_no_winner(record, out_of_time=False))
        return None
    state = "failed" if entry.state in ("failed", "diverged") else "finished"
    recorder.stop(state, None if entry.state == "completed" else entry.reason)
    return None


def _config(study: dict[str, Any], folder: Path) -> "TrainingConfig":
    from trainables.common.settings import SettingError
    from trainables.config import TrainingConfig
    from trainables.training.probe import probe
    from tuner.space.space import unescape

    own = {key: value for key, value in study.items() if key in TrainingConfig.model_fields}
    try:
        return probe(TrainingConfig.model_validate(unescape(own))).config
    except SettingError as error:
        raise InputError(f"{folder}: cannot be trained here. {error}") from None


def _train(
    trial: "Trial", entry: TrialRecord, recorder: "Recorder", code: "StudyCode", signals: Signals
) -> None:
    from trainables.worker.workplace import files_used
    from tuner.engine.versioning import EDITED
    from tuner.report.text.progress import Notices

    notify, message = Notices(make_console(stderr=True)), {}
    recorder.start(entry)
    while entry.state == "running" and "suspended" not in message:
        if signals.caught:
            trial.suspend()
        try:
            with signals.interruptible():
                message = trial.advance()
        except Stopped:
            return
        if signals.caught and message.get("end", {}).get("state") == "failed":
            return  # its simulator had the signal too
        if not code.accepts(entry.key, message | {"used": files_used()}):
            recorder.lose(entry, EDITED, counts=False)
            return
        if stalled := message.get("stalled"):
            folder = recorder.record.folder
            raise TunerError(
                f"{stalled['reason'].rstrip('.')}. Its checkpoints are kept. Once that is mended: "
                f"{words.command('resume', folder)}\nTo train from the start instead, first: "
                f"{words.command('clean', folder, '--checkpoints')}"
            )
        if message.get("end", {}).get("state") in ("completed", "pruned") and trial.training:
            message["end"] = message["end"] | {"runs": trial.training.seed_metrics()}
        recorder.report(entry, message)
        for notice in message.get("notices", ()):
            notify(notice)
        if "restored" in message and (notice := restoration_notice(entry)):
            notify(notice)
        if "report" in message:
            print(_line(entry.steps, entry.config["steps"], entry.metrics), flush=True)


def _line(steps: int, total: int, metrics: dict[str, float | None]) -> str:
    names = {"last_10_average_returns": "last-10", "eval_return": "eval", "loss": "loss"}
    shown = [f"{name} {words.number(metrics[key]):>8}" for key, name in names.items()]
    rate = metrics["steps_per_second"] or 0
    left = f", {words.duration((total - steps) / rate)} left" if rate and steps < total else ""
    return f"{steps:>{len(f'{total:,}')},} steps  {'  '.join(shown)}  {rate:,.0f} steps/s{left}"
