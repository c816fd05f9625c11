"""`tuner train`"""

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tuner.cli import common
from tuner.report import words
from tuner.report.documents import trial_document
from tuner.report.summary import make_console
from tuner.results import files

if TYPE_CHECKING:
    from trainables.config import TrainingConfig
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
    with common.stdout_kept_clear(as_json):
        from tuner.report.progress import Notices
        from tuner.results.recorder import Recorder
        from tuner.study.load import load_study
        from tuner.study.plan import plan_training
        from tuner.study.study import as_written

        seeded = [] if seed is None else [f"seed={seed}"]
        loaded = load_study(study, [*(overrides or ()), *seeded])
        probed = loaded.baseline or loaded.defaults()
        compile, warnings = plan_training(loaded, probed)
        for warning in warnings:
            Notices(make_console(stderr=True))(warning)
        config = probed.config.model_copy(update={"compile": compile})
        name, written = loaded.settings.name, as_written(config)
        folder = files.new_study_folder(out, f"{name}-train")
        recorder = Recorder(folder, {"name": name} | written, loaded.code_folder)
        recorder.add_trial(written, {}, "baseline", None)
        document = _train(config, recorder, loaded.settings.time_limit)
    if as_json:
        common.print_json(document)


def _train(config: "TrainingConfig", recorder: "Recorder", limit: float | None) -> dict[str, Any]:
    from trainables.trial import Trial
    from tuner.report.progress import Notices

    record, console, signals = recorder.record, make_console(), common.Signals()
    (entry,) = record.trials
    trial = Trial(config, None if limit is None else record.started + limit)
    notify = Notices(make_console(stderr=True))
    console.print(f"Training {config.algorithm} on {config.env.id}. Results go to {record.folder}")
    recorder.start(entry)
    try:
        while entry.state == "running":
            with signals.interruptible():
                message = trial.advance()
            recorder.report(entry, message)
            for notice in message.get("notices", ()):
                notify(notice)
            if "report" in message:
                console.print(_line(entry.steps, config.steps, entry.metrics), soft_wrap=True)
    except common.Stopped as stopped:
        recorder.stop("interrupted", str(stopped))
        print(f"Training was {stopped} after {entry.steps:,} steps.", file=sys.stderr)
        raise typer.Exit(stopped.exit_status) from None
    finally:
        trial.close()
    if entry.state in ("failed", "diverged") or trial.training is None:
        recorder.stop("failed", entry.reason)
        print(f"{entry.traceback or ''}Training {entry.state}: {entry.reason}", file=sys.stderr)
        raise typer.Exit(1)
    recorder.stop("finished", None if entry.state == "completed" else entry.reason)
    cut = "" if entry.state == "completed" else f", when {entry.reason}"
    console.print(
        f"{config.objective} {entry.score!r} after {words.duration(entry.seconds)}{cut}.\n"
        f"Next: {words.command('show', record.folder, 0)}",
        soft_wrap=True,
    )
    runs = zip(trial_document(record, entry)["runs"], trial.training.seed_metrics(), strict=True)
    return {
        "steps": entry.steps,
        "seconds": entry.seconds,
        "score": entry.score,
        "compiled": entry.config["compile"],
        "folder": str(record.folder),
        "runs": [run | metrics for run, metrics in runs],
    }


def _line(steps: int, total: int, metrics: dict[str, float | None]) -> str:
    names = {"last_10_average_returns": "last-10", "eval_return": "eval", "loss": "loss"}
    shown = [f"{name} {words.number(metrics[key]):>8}" for key, name in names.items()]
    rate = metrics["steps_per_second"] or 0
    left = f", {words.duration((total - steps) / rate)} left" if rate and steps < total else ""
    return f"{steps:>{len(f'{total:,}')},} steps  {'  '.join(shown)}  {rate:,.0f} steps/s{left}"
