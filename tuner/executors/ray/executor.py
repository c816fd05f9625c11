"""Runs a controller's jobs on Ray Tune. Import it only once `connection.connect` is entered."""

import contextlib
import math
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.tune.experiment import Trial
from ray.tune.search import Searcher

from trainables.common import versions
from trainables.worker.runner import SECONDS_PER_CALL
from trainables.worker.tune import Driver, Opaque, Retired, Worker, last_step
from tuner.core.errors import InputError
from tuner.executors.base import Action, Controller, Shrink
from tuner.executors.ray.capacity import Capacity, live_nodes
from tuner.executors.ray.gpus import NodeGpus
from tuner.executors.ray.preflight import Preflight
from tuner.executors.ray.queue import TrialQueue
from tuner.executors.sizing import Sizing

MAX_PENDING = 10_000  # lifts Tune's own limit, as `Capacity` decides how many trials run
SECONDS_BETWEEN_POLLS = 0.1
CALLS_PER_SECOND, MAX_SECONDS_PER_CALL = 100, 5.0  # with more workers, each answers less often
SIGNS_OF_A_LOST_NODE = ("node has died", "node was terminated", "is unavailable", "preempted")


class RayExecutor:
    seconds_to_stop = 5.0

    def __init__(
        self,
        sizing: Sizing,
        gpus: NodeGpus,
        notify: Callable[[str], None],
        most: int | None = None,
        step_timeout: float | None = None,
    ) -> None:
        """`most` is the study's own limit on how many trials run at once."""
        self._trial, self._most, fit = sizing.trial, most, sizing.max_concurrent
        self.max_concurrent = min(fit, most or fit)
        gpu = f" and {sizing.trial.gpu:g} GPU" if sizing.trial.gpu else ""
        self.placement = f"with {sizing.trial.cpu:g} CPU{gpu} each"
        share = min(sizing.trial.gpu, 1)
        self.gpu_memory_per_job = share * sizing.trial.card_memory if share else 0.0
        self._gpus, self._notify = gpus, notify
        self._longest_call = min(MAX_SECONDS_PER_CALL, (step_timeout or math.inf) / 4)
        self._preflight: Preflight | None = None

    def check_nodes(self, storage: str, storage_is_required: bool) -> None:
        """For a cluster that was joined. Nodes that join later are checked during `run`."""
        self._preflight = Preflight(self._trial, storage, self._notify)
        self._preflight.check_first_nodes(storage_is_required)

    def memory_per_job(self) -> float:
        places = ((node, node.holds(self._trial)) for node in live_nodes().values())
        return min((node.memory / jobs for node, jobs in places if jobs), default=0.0)

    def run(self, controller: Controller, on_tick: Callable[[], None]) -> None:
        def tick() -> None:
            on_tick()
            try:
                if self._preflight and controller.wants_more:
                    self._preflight.check_late_nodes()
            except InputError as error:
                controller.interrupt(str(error).rstrip("."))
            if controller.must_leave:
                raise _Leave

        nodes = self._gpus.nodes if self._trial.gpu else live_nodes
        capacity = Capacity(self._trial, nodes, self._notify, self._most)
        driver = Driver(versions.of_this_node(), self._preflight.relay if self._preflight else None)
        try:
            self._fit(
                _Shared(
                    controller,
                    tick,
                    capacity,
                    driver,
                    self._trial.gpu,
                    self._gpus,
                    self._longest_call,
                )
            )
        except _Leave as leave:  # a signal may have ended Ray too, so it is not called again
            if leave.__cause__:
                raise leave.__cause__ from None
        else:
            capacity.leave()

    def _fit(self, shared: "_Shared") -> None:
        bundle = {"CPU": self._trial.cpu, "GPU": self._trial.gpu, "memory": self._trial.memory}

        class TrialWorker(Worker):  # `tune.with_resources` would give it an unreadable name
            @classmethod
            def default_resource_request(cls, config: Any) -> tune.PlacementGroupFactory:
                avoided = ",".join(config.get("avoided_nodes", ()))
                selector = [{"ray.io/node-id": f"!in({avoided})"}] if avoided else None
                return tune.PlacementGroupFactory([bundle], bundle_label_selector=selector)

        TrialWorker.__qualname__ = TrialWorker.__name__
        os.environ["TUNE_MAX_PENDING_TRIALS_PG"] = str(MAX_PENDING)
        with tempfile.TemporaryDirectory(prefix="tuner-", ignore_cleanup_errors=True) as scratch:
            tune_config = tune.TuneConfig(
                search_alg=_Searcher(shared),
                scheduler=shared.queue,
                num_samples=-1,
                reuse_actors=True,
                trial_name_creator=_name,
                trial_dirname_creator=_name,
            )
            run_config = tune.RunConfig(
                storage_path=scratch,
                verbose=0,
                stop=_Stopper(shared),
                callbacks=[_Callback(shared)],
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            )
            tune.Tuner(TrialWorker, tune_config=tune_config, run_config=run_config).fit()


@dataclass
class _Shared:
    controller: Controller
    tick: Callable[[], None]
    capacity: Capacity
    driver: Driver
    gpu: float
    """Each trial's share of one."""
    gpus: NodeGpus
    max_seconds_per_call: float
    killed: set[str] = field(default_factory=set)
    """Tune's ids, as a killed run may soon be another worker's."""
    suspended: set[str] = field(default_factory=set)
    shrinking: dict[str, Shrink] = field(default_factory=dict)
    queue: TrialQueue = field(default_factory=TrialQueue)
    worker_is_free: bool = False
    """In this step of Tune's. It would kill a second one, as no trial waits for it yet."""
    polled: float = -math.inf


class _Leave(BaseException):
    """Leaves Tune's loop at once. Tune's own ways wait for every trial's current step."""


@contextlib.contextmanager
def _bypassing_tune() -> Iterator[None]:
    """Tune would take an error of the driver's, such as a full disk, for one of the trial's."""
    try:
        yield
    except Exception as error:
        raise _Leave from error


class _Adapter:
    def __init__(self, shared: _Shared) -> None:
        super().__init__()
        self._shared, self._controller = shared, shared.controller

    def __getstate__(self) -> dict[str, Any]:
        """Tune pickles its parts for a restore that is never made, and open files do not pickle."""
        return {}


class _Searcher(_Adapter, Searcher):
    @_bypassing_tune()
    def suggest(self, trial_id: str) -> Any:
        self._shared.tick()  # with nothing running, Tune calls nothing else
        limit = self._shared.capacity.limit(self._controller)
        # Suggesting as late as possible lets the searcher see the most results.
        has_room = self._controller.wants_more and self._controller.num_running < limit
        if has_room and (job := self._controller.next_job()):
            shared = self._shared
            seconds = min(limit / CALLS_PER_SECOND, shared.max_seconds_per_call)
            driver = replace(shared.driver, seconds_per_call=max(seconds, SECONDS_PER_CALL))
            return {
                "trial": job.run,
                "job": Opaque((replace(job, gpu=shared.gpu), driver)),
                "avoided_nodes": sorted(shared.gpus.faults) if shared.gpu else [],
            }
        return None if self._controller.wants_more else Searcher.FINISHED

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """The controller has had the result already."""

    def save(self, checkpoint_path: str) -> None:
        """The journal holds all the state."""

    def get_state(self) -> dict[str, Any]:
        return {}


class _Callback(_Adapter, tune.Callback):
    @_bypassing_tune()
    def on_trial_start(self, iteration: int, trials: Any, trial: Trial, **info: Any) -> None:
        self._controller.on_started(trial.config["trial"])

    @_bypassing_tune()
    def on_trial_result(
        self, iteration: int, trials: Any, trial: Trial, result: dict[str, Any], **info: Any
    ) -> None:
        actor, shrink = (
            trial.temporary_state.ray_actor,
            self._shared.shrinking.pop(trial.trial_id, None),
        )
        if actor and result["done"]:
            actor.release.remote()  # arrives before its next job
        elif actor and shrink:
            actor.drop.remote(shrink.runs)  # and this before its next step

    @_bypassing_tune()
    def on_trial_error(self, iteration: int, trials: Any, trial: Trial, **info: Any) -> None:
        if trial.trial_id in self._shared.killed:
            return
        run, cause = trial.config["trial"], _error_of(trial)
        if why := cause.partition(f"\n{Retired.__module__}.{Retired.__name__}: ")[2]:
            self._controller.on_lost(run, why, blameless=True, quiet=True)
        else:
            node_lost = any(sign in cause for sign in SIGNS_OF_A_LOST_NODE)
            self._controller.on_lost(run, cause, blameless=node_lost)

    @_bypassing_tune()
    def on_step_end(self, iteration: int, trials: Any, **info: Any) -> None:
        shared = self._shared
        shared.queue.read_answers(until=lambda: shared.worker_is_free)
        shared.worker_is_free = False
        if time.monotonic() - shared.polled >= SECONDS_BETWEEN_POLLS:
            shared.polled = time.monotonic()
            self._poll(trials)
        shared.tick()

    def _poll(self, trials: Any) -> None:
        shared, actions = self._shared, self._controller.poll(last_step)
        for trial in trials if actions else ():
            if trial.status != Trial.RUNNING or trial.trial_id in shared.killed:
                continue
            action, actor = actions.get(trial.config["trial"]), trial.temporary_state.ray_actor
            if action is Action.KILL:
                shared.killed.add(trial.trial_id)
                self._controller.on_killed(trial.config["trial"])
                ray.kill(actor)
            elif action is Action.SUSPEND and trial.trial_id not in shared.suspended:
                shared.suspended.add(trial.trial_id)
                actor.suspend.remote()  # arrives before its next step


class _Stopper(_Adapter, tune.Stopper):
    """Tune asks a stopper before anything else, and shows it each result as it was sent."""

    @_bypassing_tune()
    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        # Removed, or Tune would keep them as the trial's last result and try to save them.
        messages = result.pop("messages").value
        if trial_id in self._shared.killed:
            return False  # or Tune would keep the dead worker for the next trial
        action = self._controller.on_messages(result["config"]["trial"], messages)
        if isinstance(action, Shrink):
            self._shared.shrinking[trial_id] = action
        stops = action is Action.STOP
        self._shared.worker_is_free |= stops
        return stops

    def stop_all(self) -> bool:
        return False


def _error_of(trial: Trial) -> str:
    """`Trial.get_error` looks in Tune's storage, which the file has not yet reached."""
    path = Path(trial.error_file or os.devnull)
    return path.read_text().partition("\n")[2].strip() if path.is_file() else "no cause is known"


def _name(trial: Trial) -> str:
    return f"trial-{trial.config['trial']}"
