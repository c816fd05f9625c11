"""What `run`, `resume`, `confirm` and `train` share: a controller, run on an executor."""

import contextlib
import math
import os
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from tuner.app.callbacks import Display
from tuner.app.outcome import Outcome
from tuner.core import words
from tuner.core.errors import InputError, TunerError
from tuner.engine import resuming
from tuner.engine.stop_requests import Stopped, StopRequests
from tuner.launchers.on_head import IN_A_JOB, STARTED
from tuner.results import dashboard, files
from tuner.results.record import StudyRecord
from tuner.results.recorder import Recorder
from tuner.results.trial_record import UNFINISHED

if TYPE_CHECKING:
    from trainables.config import TrainingConfig
    from tuner.engine.controller import StudyController
    from tuner.executors.base import Executor
    from tuner.executors.ray.autoscaling import Demand


@dataclass(frozen=True)
class Needs:
    """What a study asks of its executor."""

    config: "TrainingConfig"
    """That of any of its trials."""
    memory_bytes: int
    storage: str | None
    step_timeout: float | None = None
    gpu_bytes: int = 0
    max_concurrent: int | None = None

    @property
    def uses_pytorch(self) -> bool:
        """A script may bring its own, or use another library, so its GPUs are not tried."""
        from trainables.script.config import ScriptConfig

        return not isinstance(self.config, ScriptConfig)


@dataclass(frozen=True)
class Session:
    """Where a command runs its jobs, and how it talks with its user."""

    display: Display
    stops: StopRequests = field(default_factory=StopRequests)
    address: str | None = None
    """The Ray cluster to join. By default, a private one is started."""
    local: bool = False
    """Whether to run jobs in this process, without Ray."""
    started: float = field(default_factory=lambda: time.time())
    """When the time limit began."""
    launched_in: Path = field(default_factory=Path.cwd)

    def __post_init__(self) -> None:
        if self.local and self.address:
            raise InputError("--local runs without Ray, so it takes no --address. Give only one.")

    def isolating(self) -> contextlib.AbstractContextManager[None]:
        """Keeps a user's code out of the driver of a study on Ray."""
        from trainables.common.isolation import isolating

        return isolating(not self.local)

    def drive(
        self,
        recorder: Recorder,
        needs: Needs,
        begin: Callable[["Executor"], "StudyController"],
        new: bool = False,
    ) -> Outcome:
        """Runs the controller that `begin` makes once the executor is ready.

        A study that cannot begin is left as it was, or removed if it is `new`.
        """
        from tuner.engine.checkpoints import CheckpointManager

        record = recorder.record
        record.local = self.local and record.is_search
        checkpoints = CheckpointManager(record, needs.storage)
        self.stops.watch(record.folder)
        with contextlib.ExitStack() as stack:
            stack.callback(recorder.close)
            try:
                checkpoints.open()
                executor = self._open_executor(stack, record, needs, checkpoints.address)
            except BaseException as error:
                checkpoints.sweep()
                if new and isinstance(error, Exception):
                    recorder.discard()
                raise
            controller = begin(executor)
            resuming.apply_changes(recorder, {})
            self._run(controller, executor, needs)
        return Outcome(record, self.stops.request, controller.halt)

    def _open_executor(
        self, stack: contextlib.ExitStack, record: StudyRecord, needs: Needs, storage: str
    ) -> "Executor":
        if self.local:
            from tuner.executors.local import LocalExecutor

            here = LocalExecutor(kills_hung_runs=needs.step_timeout is not None)
            if needs.uses_pytorch:
                here.choose_device(needs.config.resources.gpu, self.display.warn)
            stack.enter_context(dashboard.announcing(record.folder, None))
            return here
        from tuner.executors.ray.connection import connect
        from tuner.executors.ray.workspace import Workspace
        from tuner.executors.sizing import local_node, size_trials

        address, config, packed = self.address, needs.config, None
        if address is None:  # so as to refuse before Ray starts
            size_trials([local_node(config.resources)], config.resources, needs.memory_bytes)
        else:
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tuner-")))
            packed = Workspace.of(record).pack(scratch, self.display.say)
        self.stops.raise_if_requested()
        self.display.say(f"Joining Ray at {address}..." if address else "Starting Ray...")
        try:
            # Workers import from where Ray was started, and a study's folder must not choose that.
            with contextlib.chdir(self.launched_in):
                cluster = stack.enter_context(connect(address, packed))
        except BaseException as error:
            if getattr(error, "code", None) == signal.SIGTERM:  # how Ray's own handler exits
                raise Stopped(signal.SIGTERM) from None
            raise
        self.stops.listen()
        from tuner.executors.ray.autoscaling import DEFAULT_TRIALS, has_autoscaler
        from tuner.executors.ray.capacity import SECONDS_BETWEEN_LOOKS
        from tuner.executors.ray.executor import RayExecutor
        from tuner.executors.ray.gpus import NodeGpus

        envs = (*config.envs, config.eval_env)
        one_a_node = any(env and env.copies == "one_per_machine" for env in envs)
        wanted = config.resources
        gpus = NodeGpus(self.display.notify, tried=needs.uses_pytorch and wanted.gpu != 0)
        demand = self._wait_for_a_node(record, needs) if address is not None else None
        nodes = gpus.first_nodes(wanted.gpu)
        sizing = size_trials(nodes, wanted, needs.memory_bytes, one_a_node, needs.gpu_bytes)
        if address is not None and has_autoscaler():  # the study plans for the nodes to come
            planned = max(sizing.max_concurrent, needs.max_concurrent or DEFAULT_TRIALS)
            sizing = sizing._replace(max_concurrent=planned)
        executor = RayExecutor(
            sizing, gpus, self.display.notify, needs.max_concurrent, needs.step_timeout
        )
        if address is not None:
            executor.check_nodes(storage, storage_is_required=needs.storage is not None)
        if demand:  # only now, as the new nodes would count as idle while they are checked
            demand.set(0)
            time.sleep(SECONDS_BETWEEN_LOOKS)  # for the autoscaler to see that their room is free
        self.stops.raise_if_requested()
        stack.enter_context(dashboard.announcing(record.folder, cluster.dashboard))
        if cluster.dashboard and not os.getenv(IN_A_JOB):
            self.display.say(f"Dashboard: {cluster.dashboard}/#/cluster")
            if cluster.needs_token:
                ray = words.runnable(Path(sys.executable).with_name("ray"))
                self.display.say(f"To log in, paste what this prints: {ray} get-auth-token")
        return executor

    def _wait_for_a_node(self, record: StudyRecord, needs: Needs) -> "Demand | None":
        """Only where an autoscaler may add one. Otherwise sizing says what the cluster lacks."""
        from tuner.executors.ray.autoscaling import DEFAULT_TRIALS, Demand, has_autoscaler
        from tuner.executors.ray.capacity import SECONDS_BETWEEN_LOOKS, live_nodes
        from tuner.executors.sizing import Node

        def a_trial_fits() -> bool:
            return any(node.holds(trial) for node in live_nodes().values())

        wanted, study = needs.config.resources, record.study
        trial = Node(wanted.cpu, wanted.gpu or 0.0, needs.memory_bytes)
        if a_trial_fits() or not has_autoscaler(self.stops.raise_if_requested):
            return None
        gpu = f", {trial.gpu:g} GPU" * bool(trial.gpu)
        node = f"a node with {trial.cpu:g} CPU{gpu} and {words.size(needs.memory_bytes)}"
        self.display.say(f"Waiting for the autoscaler to add {node}. `ray status` shows its work.")
        if os.getenv(IN_A_JOB):
            self.display.say(STARTED)
        most, demand = needs.max_concurrent or DEFAULT_TRIALS, Demand(trial)
        left = (study["trials"] or most + len(record.trials)) if record.is_search else 1
        left -= sum(one.state not in UNFINISHED for one in record.trials)
        while not a_trial_fits():
            self.stops.raise_if_requested()
            if time.time() - self.started > (study.get("time_limit") or math.inf):
                raise InputError(f"time_limit: passed before the autoscaler added {node}.")
            demand.set(max(1, min(most, left)), live_nodes().values())
            time.sleep(SECONDS_BETWEEN_LOOKS)
        return demand

    def _run(self, controller: "StudyController", executor: "Executor", needs: Needs) -> None:
        from tuner.engine.packing.controller import PackingController
        from tuner.engine.packing.sizes import PackSizes

        sizes = PackSizes(controller, executor, needs.memory_bytes, needs.gpu_bytes)
        packing = PackingController(controller, sizes, self.display.notify)
        record, stages = controller.record, controller.stages
        if os.getenv(IN_A_JOB):
            self.display.say(STARTED)
        elif record.is_search:
            root = files.RUNS if record.folder.parent == files.RUNS else record.folder
            self.display.say(f"To watch and steer it in a browser: {words.command('ui', root)}")
        with self.display.progress(record, stages.steps_left, stages.clock) as show:

            def on_tick() -> None:
                controller.take_requests()
                show()

            try:
                with self.stops.enforced():
                    executor.run(packing, on_tick)
                controller.finish()
            except OSError as error:
                cause = f"{error.filename or record.folder}: {error.strerror or error}"
                with contextlib.suppress(OSError, ValueError):  # the journal may be full too
                    controller.stop("interrupted", cause)
                again = record.resume_command()
                kept = f"{cause}. All that was recorded is kept. Once that is fixed: {again}"
                raise TunerError(kept) from None
            except Exception as error:
                request = self.stops.request
                controller.stop("interrupted", str(request or f"{type(error).__name__}: {error}"))
                if not request:  # or else Ray had the signal too
                    raise
