"""Runs a controller's trials on Ray Tune. Import it only once `connection.connect` is entered."""

import contextlib
import enum
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.tune.experiment import Trial
from ray.tune.search import Searcher

from trainables.common import versions
from trainables.worker.tune import Outgrown, Parcel, Worker, last_step
from tuner.engine.controller import StudyController
from tuner.executors.ray.capacity import Capacity
from tuner.executors.ray.queue import TrialQueue
from tuner.executors.sizing import Sizing

MAX_PENDING = 10_000  # Tune's own limit, out of the way: the searcher decides how many run
SIGNS_OF_A_LOST_NODE = ("node has died", "node was terminated", "is unavailable", "preempted")


class Helm(enum.Enum):
    GO_ON = enum.auto()
    SAVE = enum.auto()
    """Have the running trials save, and then leave."""
    LEAVE = enum.auto()


class _Halt(BaseException):
    """Leaves Tune's loop at once. Tune's own ways wait for every trial's current step."""


@contextlib.contextmanager
def _past_tune() -> Iterator[None]:
    """Tune would take an error of the driver's, such as a full disk, for one of the trial's."""
    try:
        yield
    except Exception as error:
        raise _Halt from error


class _Adapter:
    def __init__(self, controller: StudyController) -> None:
        super().__init__()
        self._conductor = controller

    def __getstate__(self) -> dict[str, Any]:
        """Tune pickles its parts for a restore that is never made, and open files do not pickle."""
        return {}


class _Searcher(_Adapter, Searcher):
    def __init__(
        self, controller: StudyController, has_room: Callable[[], bool], place: dict[str, Any]
    ) -> None:
        super().__init__(controller)
        self._has_room, self._place = has_room, place

    @_past_tune()
    def suggest(self, trial_id: str) -> Any:
        if not self._conductor.wants_more:
            return Searcher.FINISHED
        if not self._has_room():
            return None  # proposing as late as possible lets the model see the most
        if (orders := self._conductor.next_trial()) is None:
            return None if self._conductor.wants_more else Searcher.FINISHED
        return {"trial": orders["trial"], "orders": Parcel(self._place | orders)}

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """The controller has had the result already."""

    def save(self, checkpoint_path: str) -> None:
        """The journal holds all the state."""

    def get_state(self) -> dict[str, Any]:
        return {}


class _Events(_Adapter, tune.Callback):
    def __init__(
        self, controller: StudyController, helm: Callable[[], Helm], killed: set[str]
    ) -> None:
        super().__init__(controller)
        self._helm, self._killed = helm, killed
        self._asked_to_save: set[str] = set()

    @_past_tune()
    def on_trial_start(self, iteration: int, trials: Any, trial: Trial, **info: Any) -> None:
        self._conductor.started(trial.config["trial"])

    @_past_tune()
    def on_trial_error(self, iteration: int, trials: Any, trial: Trial, **info: Any) -> None:
        if trial.trial_id in self._killed:
            return
        cause = _error_of(trial)
        outgrown = cause.endswith(f"{Outgrown.__module__}.{Outgrown.__name__}")
        blameless = self._helm() != Helm.GO_ON or any(s in cause for s in SIGNS_OF_A_LOST_NODE)
        cause = "its worker had outgrown its share of memory" if outgrown else cause
        self._conductor.lost(trial.config["trial"], cause, blameless or outgrown, quietly=outgrown)

    @_past_tune()
    def on_step_end(self, iteration: int, trials: Any, **info: Any) -> None:
        running = [
            t for t in trials if t.status == Trial.RUNNING and t.trial_id not in self._killed
        ]
        hung = self._conductor.end_hung(last_step)
        for trial in (trial for trial in running if trial.config["trial"] in hung):
            self._killed.add(trial.trial_id)  # its key may soon be another worker's
            ray.kill(trial.temporary_state.ray_actor)
        helm = self._helm()
        if helm == Helm.LEAVE or (helm == Helm.SAVE and not running):
            raise _Halt
        for trial in running if helm == Helm.SAVE else ():
            if trial.trial_id not in self._asked_to_save:
                self._asked_to_save.add(trial.trial_id)
                trial.temporary_state.ray_actor.suspend.remote()  # heard before its next step


class _Verdict(_Adapter, tune.Stopper):
    """Tune asks a stopper before anything else, and shows it each result as it was sent."""

    def __init__(
        self, controller: StudyController, helm: Callable[[], Helm], killed: set[str]
    ) -> None:
        super().__init__(controller)
        self._helm, self._killed = helm, killed

    @_past_tune()
    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        # Taken out, or Tune would keep it as the trial's last result and try to save it.
        message = result.pop("message").content
        if trial_id in self._killed:
            return False  # or Tune would keep the dead worker for the next trial
        stopping = self._helm() != Helm.GO_ON
        return not self._conductor.receive(result["config"]["trial"], message, stopping)

    def stop_all(self) -> bool:
        return False


def launch(
    controller: StudyController,
    sizing: Sizing,
    import_paths: Sequence[Path],
    helm: Callable[[], Helm],
    notify: Callable[[str], None],
    relay: dict[str, str] | None = None,
) -> None:
    """Returns when the controller has no more trials, or `helm`, asked often, says so.

    `relay` is that of `Preflight`, on a cluster whose nodes may not reach the storage.
    """
    place = {"working_dir": str(Path.cwd()), "import_paths": list(map(str, import_paths))}
    killed: set[str] = set()
    os.environ["TUNE_MAX_PENDING_TRIALS_PG"] = str(MAX_PENDING)
    capacity = Capacity(sizing.trial, notify)

    def has_room() -> bool:
        if helm() != Helm.GO_ON and not controller.under_way:
            raise _Halt  # with nothing running, Tune would wait for a suggestion
        return helm() == Helm.GO_ON and controller.under_way < capacity.max_concurrent(
            controller.under_way
        )

    bundle = {"CPU": sizing.trial.cpu, "GPU": sizing.trial.gpu, "memory": sizing.trial.memory}

    class TrialWorker(Worker):  # `tune.with_resources` would give it an unreadable name
        @classmethod
        def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
            return tune.PlacementGroupFactory([bundle])

    TrialWorker.__qualname__ = TrialWorker.__name__
    with tempfile.TemporaryDirectory(prefix="tuner-", ignore_cleanup_errors=True) as scratch:
        tuner = tune.Tuner(
            TrialWorker,
            tune_config=tune.TuneConfig(
                search_alg=_Searcher(
                    controller,
                    has_room,
                    place | {"relay": relay, "versions": versions.of_this_node()},
                ),
                scheduler=TrialQueue(),  # type: ignore[no-untyped-call]
                num_samples=-1,
                reuse_actors=True,
                trial_name_creator=_name,
                trial_dirname_creator=_name,
            ),
            run_config=tune.RunConfig(
                storage_path=scratch,
                verbose=0,
                stop=_Verdict(controller, helm, killed),
                callbacks=[_Events(controller, helm, killed)],
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        )
        try:
            tuner.fit()
        except _Halt as halt:
            if halt.__cause__:
                raise halt.__cause__ from None
        if helm() == Helm.GO_ON:  # a signal may have ended Ray too, and others forget us in time
            capacity.leave()


def _error_of(trial: Trial) -> str:
    """`Trial.get_error` looks in Tune's storage, which the file has not yet reached."""
    path = Path(trial.error_file or os.devnull)
    return path.read_text().partition("\n")[2].strip() if path.is_file() else "no cause is known"


def _name(trial: Trial) -> str:
    return f"trial-{trial.config['trial']}"
