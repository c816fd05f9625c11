"""What `run` and `confirm` share: a cluster, a conductor on it, and the closing lines."""

import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tuner.cli import common
from tuner.report import words
from tuner.report.documents import status_document
from tuner.report.summary import make_console, verdict
from tuner.results.record import StudyRecord

if TYPE_CHECKING:
    from trainables.config import Resources
    from tuner.cluster.connection import Cluster
    from tuner.cluster.sizing import Sizing
    from tuner.conductor import Conductor

Address = Annotated[
    str | None, typer.Option(metavar="RAY", help="Join this Ray cluster; do not start one.")
]


class Session:
    """One command's stay on a cluster. Make it first, as the time limit counts from here."""

    def __init__(self, as_json: bool) -> None:
        self.started = time.time()
        from tuner.report.progress import Notices

        self._answer: Callable[[dict[str, Any]], None] = common.reserve_stdout(as_json)
        self.console = make_console()
        self.notify, self.warn = Notices(self.console), Notices(make_console(stderr=True))

    def conduct(
        self,
        address: str | None,
        resources: "Resources",
        memory_bytes: int,
        begin: Callable[["Sizing"], "Conductor"],
    ) -> None:
        """Runs the conductor that `begin` makes once Ray is up, and leaves with the exit status."""
        signals = common.Signals()
        try:
            record = self._on_cluster(address, resources, memory_bytes, begin, signals)
        except common.Stopped as stopped:
            raise typer.Exit(stopped.exit_status) from None
        except SystemExit as ended:
            if ended.code != signal.SIGTERM:  # how Ray's own handler leaves, while Ray is starting
                raise
            raise typer.Exit(128 + signal.SIGTERM) from None
        self.console.print("\n".join(["", *verdict(record)]), soft_wrap=True)
        self._answer(status_document(record))
        if record.state == "interrupted" and signals.caught:
            raise typer.Exit(signals.caught.exit_status)
        if record.state == "failed":
            print(f"No trial can win: {record.reason}.", file=sys.stderr)
            raise typer.Exit(1)

    def _on_cluster(
        self,
        address: str | None,
        resources: "Resources",
        memory_bytes: int,
        begin: Callable[["Sizing"], "Conductor"],
        signals: common.Signals,
    ) -> StudyRecord:
        from tuner.cluster.connection import connect
        from tuner.cluster.sizing import local_node, size_trials
        from tuner.report.progress import Progress

        if address is None:
            size_trials([local_node(resources)], resources, memory_bytes)  # refuse before Ray
        signals.check()
        self.console.print(f"Joining Ray at {address}..." if address else "Starting Ray...")
        with connect(address) as cluster:
            from tuner.cluster.launch import launch

            signals.install()  # Ray has put its own handler in place
            signals.check()
            sizing = size_trials(cluster.nodes, resources, memory_bytes)
            conductor = begin(sizing)
            self._point_to_dashboard(cluster)
            record = conductor.record
            view = Progress(self.console, record, conductor.steps_left, conductor.seconds_allowed)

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
        return record

    def _point_to_dashboard(self, cluster: "Cluster") -> None:
        if cluster.dashboard:
            self.console.print(f"Dashboard: {cluster.dashboard}/#/cluster", soft_wrap=True)
            if cluster.needs_token:
                ray = words.runnable(Path(sys.executable).with_name("ray"))
                login = f"To log in, paste the token that this prints: {ray} get-auth-token"
                self.console.print(login, soft_wrap=True)
