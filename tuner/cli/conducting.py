"""What `run`, `resume` and `confirm` share."""

import contextlib
import os
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn, Self

import typer

from tuner.cli import common
from tuner.cli.signals import Signals, Stopped
from tuner.core import words
from tuner.core.errors import InputError, TunerError
from tuner.engine import resuming
from tuner.engine.ending import Halt
from tuner.launchers.on_head import IN_A_JOB, STARTED
from tuner.report.documents import status_document
from tuner.report.text.summary import make_console, verdict
from tuner.results.record import StudyRecord

if TYPE_CHECKING:
    from trainables.config import Resources, TrainingConfig
    from tuner.engine.controller import StudyController
    from tuner.executors.ray.connection import Cluster
    from tuner.executors.ray.preflight import Preflight
    from tuner.executors.sizing import Sizing
    from tuner.results.recorder import Recorder
    from tuner.study.plan import Plan
    from tuner.study.study import Study

Address = Annotated[
    str | None, typer.Option(metavar="RAY", help="Join this Ray cluster; do not start one.")
]


def one_a_node(config: "TrainingConfig") -> bool:
    return any(env and env.copies == "one_per_machine" for env in (*config.envs, config.eval_env))


@dataclass(frozen=True)
class Needs:
    """What a study asks of a cluster."""

    resources: "Resources"
    memory_bytes: int
    storage: str | None
    import_paths: list[Path]
    one_a_node: bool = False
    """Its simulator allows one copy on a machine."""

    @classmethod
    def of(cls, study: "Study", plan: "Plan") -> Self:
        places = (study.settings.storage, study.import_paths)
        return cls(study.common.resources, plan.memory_bytes, *places, one_a_node(study.common))


@contextlib.contextmanager
def driving(as_json: bool) -> Iterator["Session"]:
    """For the whole of a command that drives trials, which runs none of the user's code itself."""
    session = Session(as_json)
    from trainables.common.isolation import isolating

    with isolating():
        yield session


class Session:
    """One command's stay on a cluster. Make it first, as the time limit counts from here."""

    def __init__(self, as_json: bool) -> None:
        self.started, self._typed_in = time.time(), Path.cwd()
        from tuner.report.text.progress import Notices

        self.answer: Callable[[dict[str, Any]], None] = common.reserve_stdout(as_json)
        self.console, self._halted = make_console(), False
        self._preflight: Preflight | None = None
        self.notify, self.warn = Notices(self.console), Notices(make_console(stderr=True))

    def say(self, *lines: str) -> None:
        self.console.print("\n".join(lines), soft_wrap=True)

    def conduct(
        self,
        recorder: "Recorder",
        address: str | None,
        needs: Needs,
        begin: Callable[["Sizing"], "StudyController"],
        new: bool = False,
    ) -> NoReturn:
        """Runs the controller that `begin` makes once Ray is up, and leaves with the exit status.

        A study that cannot begin is left as it was, or if it is `new`, is taken back.
        """
        from tuner.engine.checkpoints import CheckpointManager

        record = recorder.record
        signals, keeper = Signals(record.folder), CheckpointManager(record, needs.storage)
        with contextlib.ExitStack() as stack:
            stack.callback(recorder.close)
            try:
                keeper.open()
                cluster, sizing = self._join(stack, record, address, needs, keeper.address, signals)
            except (Stopped, SystemExit) as stopped:
                keeper.sweep()
                if isinstance(stopped, Stopped):
                    raise typer.Exit(stopped.exit_status) from None
                if stopped.code != signal.SIGTERM:  # how Ray's own handler leaves, as Ray starts
                    raise
                raise typer.Exit(128 + signal.SIGTERM) from None
            except Exception:
                keeper.sweep()
                if new:
                    recorder.discard()
                raise
            controller = begin(sizing)
            resuming.apply_changes(recorder, {})
            self._point_to_dashboard(cluster)
            self._follow(controller, sizing, needs, signals)
        self._halted = controller.halt is not None
        if controller.halt and controller.halt.traceback:
            print(controller.halt.traceback.rstrip(), file=sys.stderr)
        self.close(record, signals.caught)

    def close(self, record: StudyRecord, stopped: Stopped | None = None) -> NoReturn:
        self.say("", *verdict(record))
        self.answer(status_document(record))
        if record.state == "failed":
            raise TunerError(f"No trial can win: {str(record.reason).rstrip('.')}.")
        if record.state == "interrupted" and self._halted and not stopped:
            again = words.command("resume", record.folder)
            raise TunerError(f"The study is stopped, and nothing is lost. Once fixed: {again}")
        raise typer.Exit(stopped.exit_status if stopped and record.state == "interrupted" else 0)

    def _join(
        self,
        stack: contextlib.ExitStack,
        record: StudyRecord,
        address: str | None,
        needs: Needs,
        storage: str,
        signals: Signals,
    ) -> tuple["Cluster", "Sizing"]:
        from tuner.executors.ray.connection import connect
        from tuner.executors.ray.workspace import Workspace
        from tuner.executors.sizing import local_node, size_trials

        packed = None
        if address is None:  # refuse before Ray
            size_trials([local_node(needs.resources)], needs.resources, needs.memory_bytes)
        else:
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tuner-")))
            packed = Workspace.of(record).pack(scratch, self.say)
        signals.check()
        self.say(f"Joining Ray at {address}..." if address else "Starting Ray...")
        # Workers import from where Ray was started, and a study's folder must not choose that.
        with contextlib.chdir(self._typed_in):
            cluster = stack.enter_context(connect(address, packed))
        signals.install()  # Ray has put its own handler in place
        sizing = size_trials(cluster.nodes, needs.resources, needs.memory_bytes, needs.one_a_node)
        if address is not None:
            from tuner.executors.ray.preflight import Preflight

            self._preflight = Preflight(sizing.trial, storage, self.notify)
            self._preflight.check_first_nodes(storage_is_required=needs.storage is not None)
        signals.check()
        return cluster, sizing

    def _follow(
        self, controller: "StudyController", sizing: "Sizing", needs: Needs, signals: Signals
    ) -> None:
        from tuner.executors.ray.executor import Helm, launch
        from tuner.report.text.progress import Progress

        view = Progress(
            self.console, controller.record, controller.steps_left, controller.seconds_allowed
        )

        def helm() -> Helm:
            still_going()
            view.refresh()
            try:
                if self._preflight and not signals.caught:
                    self._preflight.check_late_nodes()
            except InputError as error:
                controller.halt = controller.halt or Halt("interrupted", str(error).rstrip("."))
            if signals.out_of_patience or controller.overdue:
                return Helm.LEAVE
            if signals.caught:
                self.notify("Saving the running trials. Ctrl-C again leaves without.")
            return Helm.SAVE if signals.caught or controller.halt else Helm.GO_ON

        if os.getenv(IN_A_JOB):
            self.say(STARTED)
        relay = self._preflight.relay if self._preflight else None
        with view:
            try:
                with signals.never_stuck() as still_going:
                    launch(controller, sizing, needs.import_paths, helm, self.notify, relay)
                if signals.caught:
                    controller.stop("interrupted", str(signals.caught))
                else:
                    controller.finish()
            except OSError as error:
                raise TunerError(
                    common.give_up(controller.record, controller.stop, error)
                ) from None
            except Exception as error:
                why = signals.caught or f"{type(error).__name__}: {error}"
                controller.stop("interrupted", str(why))
                if not signals.caught:  # or Ray had the signal too
                    raise

    def _point_to_dashboard(self, cluster: "Cluster") -> None:
        if cluster.dashboard and not os.getenv(IN_A_JOB):
            self.say(f"Dashboard: {cluster.dashboard}/#/cluster")
            if cluster.needs_token:
                ray = words.runnable(Path(sys.executable).with_name("ray"))
                self.say(f"To log in, paste the token that this prints: {ray} get-auth-token")
