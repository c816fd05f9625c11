"""`tuner run`"""

import signal
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console

from tuner.cli import common
from tuner.report import words
from tuner.report.documents import status_document
from tuner.report.summary import make_console, verdict
from tuner.results import files
from tuner.results.record import StudyRecord

if TYPE_CHECKING:
    from tuner.cluster.connection import Cluster
    from tuner.cluster.sizing import Sizing
    from tuner.study.study import Study


def run(
    study: common.StudyArgument,
    out: common.Out = None,
    address: Annotated[
        str | None, typer.Option(metavar="RAY", help="Join this Ray cluster; do not start one.")
    ] = None,
    overrides: common.Overrides = None,
    as_json: common.AsJson = False,
) -> None:
    """Search for the best configuration, and leave it in best.yaml."""
    started = time.time()
    answer = common.reserve_stdout(as_json)
    from tuner.study.load import load_study

    if out is not None:
        files.refuse_if_used(out)
    loaded = load_study(study, overrides or ())
    console, signals = make_console(), common.Signals()
    try:
        record = _search(loaded, out, address, console, signals, started)
    except common.Stopped as stopped:
        raise typer.Exit(stopped.exit_status) from None
    except SystemExit as ended:
        if ended.code != signal.SIGTERM:  # how Ray's own handler leaves, while Ray is starting
            raise
        raise typer.Exit(128 + signal.SIGTERM) from None
    console.print("\n".join(["", *verdict(record)]), soft_wrap=True)
    answer(status_document(record))
    if record.state == "interrupted" and signals.caught:
        raise typer.Exit(signals.caught.exit_status)
    if record.state == "failed":
        print(f"No trial can win: {record.reason}.", file=sys.stderr)
        raise typer.Exit(1)


def _search(
    study: "Study",
    out: Path | None,
    address: str | None,
    console: Console,
    signals: common.Signals,
    started: float,
) -> StudyRecord:
    from tuner.cluster.connection import connect
    from tuner.cluster.sizing import local_node, size_trials
    from tuner.conductor import Conductor
    from tuner.report.progress import Notices, Progress
    from tuner.results.recorder import Recorder
    from tuner.study.plan import plan_search

    plan, resources = plan_search(study), study.common.resources
    notify, warn = Notices(console), Notices(make_console(stderr=True))
    for warning in plan.warnings:
        warn(warning)
    if address is None:
        size_trials([local_node(resources)], resources, plan.memory_bytes)  # refuse before Ray
    signals.check()
    console.print(f"Joining Ray at {address}..." if address else "Starting Ray...")
    with connect(address) as cluster:
        from tuner.cluster.launch import launch

        signals.install()  # Ray has put its own handler in place
        signals.check()
        sizing = size_trials(cluster.nodes, resources, plan.memory_bytes)
        folder = files.new_study_folder(out, study.settings.name)
        recorder = Recorder(
            folder, study.resolved() | {"compile": plan.compile}, study.code_folders
        )
        conductor = Conductor(study, plan, recorder, notify, started)
        console.print(_introduction(study, folder, cluster, sizing), soft_wrap=True)
        view = Progress(console, recorder.record, conductor.steps_left, conductor.seconds_allowed)

        def carry_on() -> bool:
            view.refresh()
            return not (signals.caught or conductor.overdue)

        with view:
            try:
                launch(conductor, sizing, carry_on)
            except Exception as error:
                conductor.stop("interrupted", f"{type(error).__name__}: {error}")
                raise
            if signals.caught:
                conductor.stop("interrupted", str(signals.caught))
            else:
                conductor.finish()
    return recorder.record


def _introduction(study: "Study", folder: Path, cluster: "Cluster", sizing: "Sizing") -> str:
    gpu = f" and {sizing.trial.gpu:g} GPU" if sizing.trial.gpu else ""
    lines = [
        f"{study.settings.name}: {words.counted(study.trials, 'trial')} of up to "
        f"{study.common.steps:,} steps, {min(sizing.at_once, study.trials)} at a time with "
        f"{sizing.trial.cpu:g} CPU{gpu} each. Results go to {folder}"
    ]
    if cluster.dashboard:
        lines.append(f"Dashboard: {cluster.dashboard}/#/cluster")
        if cluster.needs_token:
            ray = words.runnable(Path(sys.executable).with_name("ray"))
            lines.append(f"To log in, paste the token that this prints: {ray} get-auth-token")
    return "\n".join(lines)
