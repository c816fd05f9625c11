"""What `train` and `resume` share: one trial in this process, from its checkpoint if it has one."""

import sys
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import typer

from tuner import resuming
from tuner.cli import common
from tuner.cli.signals import Signals, Stopped
from tuner.errors import InputError, TunerError
from tuner.report import words
from tuner.report.documents import training_document
from tuner.report.resumed import going_on, restoration_notice
from tuner.report.summary import make_console
from tuner.results.trial_record import UNFINISHED, TrialRecord

if TYPE_CHECKING:
    from trainables.config import TrainingConfig
    from trainables.trial import Trial
    from tuner.results.recorder import Recorder


def train_on(
    recorder: "Recorder",
    changes: dict[str, Any],
    answer: Callable[[dict[str, Any]], None],
    resumed: bool,
    import_paths: Sequence[Path] = (),
) -> NoReturn:
    """A training that has ended is only told of again."""
    record, stopped = recorder.record, None
    if record.state in ("running", "interrupted") or any(t.checkpoints for t in record.trials):
        try:
            stopped = _carry_out(recorder, changes, resumed, import_paths)
        except OSError as error:
            raise TunerError(common.give_up(record, recorder.stop, error)) from None
    (entry,) = record.trials
    answer(training_document(record))
    if stopped:
        saved = f"Its checkpoint is at step {entry.saved_steps:,}. " * bool(entry.checkpoints)
        again = words.command("resume", record.folder)
        print(f"Training was {stopped}. {saved}Next: {again}", file=sys.stderr)
        raise typer.Exit(stopped.exit_status)
    if record.state == "failed":
        again = (
            f"\nTo go on from step {entry.saved_steps:,}: {words.command('resume', record.folder)}"
        )
        said = f"{entry.traceback or ''}Training {entry.state}: {entry.reason}"
        raise TunerError(said + again * bool(entry.checkpoints))
    cut = "" if entry.state == "completed" else f", when {entry.reason}"
    score = "has no value yet" if entry.score is None else entry.score
    print(f"{entry.config['objective']} {score} after {words.duration(entry.seconds)}{cut}.")
    print(f"Next: {words.command('show', record.folder, 0)}")
    raise typer.Exit(0)


def _carry_out(
    recorder: "Recorder", changes: dict[str, Any], resumed: bool, import_paths: Sequence[Path]
) -> Stopped | None:
    from trainables.trial import Keeping, Trial
    from tuner.keeper import Keeper
    from tuner.study.study import as_written

    record, study = recorder.record, recorder.record.study | changes
    signals, keeper = Signals(record.folder), Keeper(record, study.get("storage"))
    named = [Path(path).resolve() for path in changes.get("import_path", ())]
    try:
        config = _config(study, [*import_paths, *named, *record.import_paths], record.folder)
        keeper.open()
    except InputError:
        if not resumed:
            recorder.discard()
        raise
    if resumed:
        recorder.reopen()
        resuming.change(recorder, changes)
    if not record.trials:
        recorder.add_trial(as_written(config), {}, "baseline", None)
    (entry,) = record.trials
    where = ", ".join(env.id for env in config.envs)
    print(f"Training {config.algorithm} on {where}. Results go to {record.folder}", flush=True)
    if entry.interrupted or entry.checkpoints:
        recorder.requeue(entry)
        print(going_on(entry), flush=True)
    if entry.state == "pending":
        deadline = study.get("time_limit") and time.time() + study["time_limit"]
        with closing(
            Trial(config, deadline, entry.steps, Keeping(**keeper.keeping(entry)))
        ) as trial:
            _train(trial, entry, recorder, signals)
    keeper.sweep()
    if entry.state in UNFINISHED:
        recorder.stop("interrupted", str(signals.caught))
        return signals.caught
    state = "failed" if entry.state in ("failed", "diverged") else "finished"
    recorder.stop(state, None if entry.state == "completed" else entry.reason)
    return None


def _config(study: dict[str, Any], import_paths: list[Path], folder: Path) -> "TrainingConfig":
    from trainables.config import TrainingConfig
    from trainables.envs.lookup import set_import_paths
    from trainables.probe import probe
    from trainables.settings import SettingError
    from tuner.study.space import unescape

    set_import_paths(import_paths)
    own = {key: value for key, value in study.items() if key in TrainingConfig.model_fields}
    try:
        return probe(TrainingConfig.model_validate(unescape(own))).config
    except SettingError as error:
        raise InputError(f"{folder}: cannot be trained here. {error}") from None


def _train(trial: "Trial", entry: TrialRecord, recorder: "Recorder", signals: Signals) -> None:
    from tuner.report.progress import Notices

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
        if "weights" in message and trial.training:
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
