"""Tune's queues: which trial gets a free worker, which answers are read, and what is forgotten."""

from collections.abc import Callable, Sequence
from typing import Any

import ray
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler


class TrialQueue(FIFOScheduler):
    """Stops no trial: the controller does that."""

    _waits: Sequence[Any] = ()
    """For workers to start, and for their answers."""

    def __getstate__(self) -> dict[str, Any]:
        return {}

    def read_answers(self, until: Callable[[], bool]) -> None:
        """Handles the answers that have come, the oldest call first.

        Tune handles one in each step, and each step walks over every trial and every call.
        """
        calls = {call: wait for wait in self._waits for call in wait._tracked_futures}
        if until() or not calls:
            return
        for call in ray.wait(list(calls), num_returns=len(calls), timeout=0)[0]:
            if call in calls[call]._tracked_futures:  # a failure drops its worker's other calls
                calls[call].resolve_future(call)
            if until():
                return

    def choose_trial_to_run(self, tune_controller: Any) -> Trial | None:
        """The newest waiting trial, because the older ones have workers on their way.

        Tune's own choice, the oldest, takes the free worker and kills the one that was starting
        for it. Trials shorter than a worker's start would then all run in one worker.
        """
        actors = tune_controller._tune_controller._actor_manager
        self._waits = actors._actor_state_events, actors._actor_task_events
        _forget_ended(tune_controller._tune_controller)
        if not tune_controller._tune_controller._pending_trials:
            return None
        trials: list[Trial] = tune_controller.get_trials()
        return next(trial for trial in reversed(trials) if trial.status == Trial.PENDING)


def _forget_ended(controller: Any) -> None:
    """Tune would keep each trial, walk past it at every step and write it to disk at the end.

    It has no public way to drop one, so this too holds the project to one release of Ray.
    """
    for trial in controller._stopped_trials | controller._failed_trials:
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
