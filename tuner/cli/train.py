"""`tuner train`"""

import sys
from collections.abc import Callable
from contextlib import closing
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tuner.cli import common
from tuner.report import words
from tuner.report.documents import trial_document
from tuner.report.summary import make_console
from tuner.results import files
from tuner.results.record import StudyRecord

if TYPE_CHECKING:
    from trainables.trial import Trial
    from tuner.results.recorder import Recorder


def train(
    study: common.StudyArgument,
    seed: Annotated[
        int | None, typer.Option(min=0, help="The first seed. By default, the study's.")
    ] = None,
    out: common.Out = None,
    overrides: common.Overrides = None,
    as_json: common.AsJson = False,
) -> None:
    """Train one configuration, without Ray: the baseline, if the study has distributions."""
    answer = common.reserve_stdout(as_json)
    from trainables.trial import Trial
    from tuner.report.progress import Notices
    from tuner.results.recorder import Recorder
    from tuner.study.load import load_study
    from tuner.study.plan import plan_training
    from tuner.study.study import as_written

    seeded = [] if seed is None else [f"seed={seed}"]
    loaded = load_study(study, [*(overrides or ()), *seeded])
    probed = loaded.baseline or loaded.template.baseline({})
    compile, warnings = plan_training(loaded, probed)
    notify = Notices(make_console(stderr=True))
    for warning in warnings:
        notify(warning)
    config = probed.config.model_copy(update={"compile": compile})
    name, written = loaded.settings.name, as_written(config)
    folder = files.new_study_folder(out, f"{name}-train")
    recorder = Recorder.create(folder, {"name": name} | written, loaded.code_folders)
    recorder.add_trial(written, {}, "baseline", None)
    limit = loaded.settings.time_limit
    trial = Trial(config, None if limit is None else recorder.record.started + limit)
    where = ", ".join(env.id for env in config.envs)
    print(f"Training {config.algorithm} on {where}. Results go to {folder}", flush=True)
    with closing(trial):
        exit_status = _train(trial, recorder, notify)
    answer(_document(trial, recorder.record))
    raise typer.Exit(exit_status)


def _train(trial: "Trial", recorder: "Recorder", notify: Callable[[str], None]) -> int:
    signals, (entry,) = common.Signals(), recorder.record.trials
    recorder.start(entry)
    try:
        while entry.state == "running":
            with signals.interruptible():
                message = trial.advance()
            recorder.report(entry, message)
            for notice in message.get("notices", ()):
                notify(notice)
            if "report" in message:
                print(_line(entry.steps, entry.config["steps"], entry.metrics), flush=True)
    except common.Stopped as stopped:
        recorder.stop("interrupted", str(stopped))
        print(f"Training was {stopped} after {entry.steps:,} steps.", file=sys.stderr)
        return stopped.exit_status
    if entry.state in ("failed", "diverged"):
        recorder.stop("failed", entry.reason)
        print(f"{entry.traceback or ''}Training {entry.state}: {entry.reason}", file=sys.stderr)
        return 1
    recorder.stop("finished", None if entry.state == "completed" else entry.reason)
    cut = "" if entry.state == "completed" else f", when {entry.reason}"
    score = "has no value yet" if entry.score is None else entry.score
    print(f"{entry.config['objective']} {score} after {words.duration(entry.seconds)}{cut}.")
    print(f"Next: {words.command('show', recorder.record.folder, 0)}")
    return 0


def _document(trial: "Trial", record: StudyRecord) -> dict[str, Any]:
    (entry,) = record.trials
    unscored = {"last_10_average_returns": None, "eval_return": None}
    runs = [run | unscored for run in trial_document(record, entry)["runs"]]
    if trial.training is not None and record.state == "finished":
        runs = [run | own for run, own in zip(runs, trial.training.seed_metrics(), strict=True)]
    return {
        "state": entry.state,
        "steps": entry.steps,
        "seconds": entry.seconds,
        "score": entry.score,
        "compiled": entry.config["compile"],
        "folder": str(record.folder),
        "runs": runs,
    }


def _line(steps: int, total: int, metrics: dict[str, float | None]) -> str:
    names = {"last_10_average_returns": "last-10", "eval_return": "eval", "loss": "loss"}
    shown = [f"{name} {words.number(metrics[key]):>8}" for key, name in names.items()]
    rate = metrics["steps_per_second"] or 0
    left = f", {words.duration((total - steps) / rate)} left" if rate and steps < total else ""
    return f"{steps:>{len(f'{total:,}')},} steps  {'  '.join(shown)}  {rate:,.0f} steps/s{left}"
