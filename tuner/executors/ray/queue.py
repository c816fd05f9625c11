"""Tune's queue of trials: which one gets a free worker, and how long an ended one is kept."""

from typing import Any

from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler


class TrialQueue(FIFOScheduler):
    """Stops no trial: the controller does that."""

    def choose_trial_to_run(self, tune_controller: Any) -> Trial | None:
        """The newest waiting trial, because the older ones have workers on their way.

        Tune's own choice, the oldest, takes the free worker and kills the one that was starting
        for it. Trials shorter than a worker's start would then all run in one worker.
        """
        _forget_ended(tune_controller._tune_controller)
        waiting = [t for t in tune_controller.get_trials() if t.status == Trial.PENDING]
        return waiting[-1] if waiting else None


def _forget_ended(controller: Any) -> None:
    """Tune would keep each trial, walk past it at every step and write it to disk at the end.

    It has no public way to drop one, so this too holds the project to one release of Ray.
    """
    for trial in [trial for trial in controller._trials if trial.is_finished()]:
        controller._trials.remove(trial)
        controller._trial_metadata.pop(trial.trial_id, None)
        for held in (
            controller._live_trials,
            controller._stopped_trials,
            controller._failed_trials,
            controller._resetting_trials,
            controller._trials_to_cache,
        ):
            held.discard(trial)
