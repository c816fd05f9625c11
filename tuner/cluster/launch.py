"""Runs a conductor's trials on Ray Tune. Import it only once `connection.connect` is entered."""

import os
import tempfile
from collections.abc import Callable
from typing import Any

from ray import tune
from ray.tune.experiment import Trial
from ray.tune.search import Searcher

from trainables.tune import Parcel, Worker
from tuner.cluster.queue import TrialQueue
from tuner.cluster.sizing import Sizing
from tuner.conductor import Conductor


class _Halt(BaseException):
    """Leaves Tune's loop at once. Tune's own ways wait for every trial's current step."""


class _Adapter:
    def __init__(self, conductor: Conductor) -> None:
        super().__init__()
        self._conductor = conductor

    def __getstate__(self) -> dict[str, Any]:
        """Tune pickles its parts for a restore that is never made, and open files do not pickle."""
        return {}


class _Searcher(_Adapter, Searcher):
    def __init__(self, conductor: Conductor, at_once: int) -> None:
        super().__init__(conductor)
        self._at_once = at_once

    def suggest(self, trial_id: str) -> Any:
        if not self._conductor.wants_more:
            return Searcher.FINISHED
        if self._conductor.under_way >= self._at_once:
            return None  # proposing as late as possible lets the model see the most
        if (orders := self._conductor.next_trial()) is None:
            return None if self._conductor.wants_more else Searcher.FINISHED
        return {"trial": orders["trial"], "orders": Parcel(orders)}

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """The conductor has had the result already."""

    def save(self, checkpoint_path: str) -> None:
        """The journal holds all the state."""

    def get_state(self) -> dict[str, Any]:
        return {}


class _Events(_Adapter, tune.Callback):
    def __init__(self, conductor: Conductor, carry_on: Callable[[], bool]) -> None:
        super().__init__(conductor)
        self._carry_on = carry_on

    def on_trial_start(self, iteration: int, trials: Any, trial: Trial, **info: Any) -> None:
        self._conductor.started(trial.config["trial"])

    def on_trial_error(self, iteration: int, trials: Any, trial: Trial, **info: Any) -> None:
        self._conductor.lost(trial.config["trial"], str(trial.get_error()))

    def on_step_end(self, iteration: int, trials: Any, **info: Any) -> None:
        if not self._carry_on():
            raise _Halt


class _Verdict(_Adapter, tune.Stopper):
    """Tune asks a stopper before anything else, and shows it each result as it was sent."""

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        # Taken out, or Tune would keep it as the trial's last result and try to save it.
        message = result.pop("message").content
        return not self._conductor.receive(result["config"]["trial"], message)

    def stop_all(self) -> bool:
        return False


def launch(conductor: Conductor, sizing: Sizing, carry_on: Callable[[], bool]) -> None:
    """Returns when the conductor has no more trials, or `carry_on`, asked often, says no."""
    os.environ["TUNE_MAX_PENDING_TRIALS_PG"] = str(sizing.at_once)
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
                search_alg=_Searcher(conductor, sizing.at_once),
                scheduler=TrialQueue(),  # type: ignore[no-untyped-call]
                num_samples=-1,
                reuse_actors=True,
                trial_name_creator=_name,
                trial_dirname_creator=_name,
            ),
            run_config=tune.RunConfig(
                storage_path=scratch,
                verbose=0,
                stop=_Verdict(conductor),
                callbacks=[_Events(conductor, carry_on)],
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        )
        try:
            tuner.fit()
        except _Halt:
            return


def _name(trial: Trial) -> str:
    return f"trial-{trial.config['trial']}"
