"""How long a configuration would take to train, learned from the trials so far."""

from collections import deque
from collections.abc import Callable

import numpy as np

from trainables.common.data import Array
from trainables.training.probe import Probed, Work
from tuner.results.trial_record import TrialRecord

# Seconds for a trial, a step, an update, a multiplication and a weight, on one common core.
PRIOR_SECONDS = np.array([0.1, 50e-6, 60e-6, 1.3e-10, 3e-9])
PRIOR_WEIGHT = 0.05  # a trial has weight 1, so the prior decides only what the trials leave open
MAX_TRIALS_MODELLED = 64


class Costs:
    def __init__(self) -> None:
        self._followed: deque[tuple[TrialRecord, Work, int]] = deque(maxlen=MAX_TRIALS_MODELLED)

    @property
    def measured(self) -> bool:
        return any(trial.steps > first for trial, _, first in self._followed)

    def follow(self, trial: TrialRecord, probed: Probed) -> None:
        self._followed.append((trial, probed.work, probed.config.first_update))

    def model(self) -> Callable[[Probed], float]:
        """Predicts the seconds of a full trial: the prior, rescaled to the times seen."""
        prices = PRIOR_SECONDS * self._scales()
        return lambda probed: float(prices @ (1, *probed.work))

    def _scales(self) -> Array | float:
        from scipy.optimize import nnls

        rows = []
        for trial, work, first in self._followed:
            if trial.steps and (wall := trial.wall - trial.compile_seconds) > 0:
                steps = trial.config["steps"]
                learning = max(0, trial.steps - first) / max(1, steps - first)
                shares = np.array([1, trial.steps / steps, learning, learning, learning])
                rows.append(PRIOR_SECONDS * shares * (1, *work) / wall)  # for relative errors
        if not rows:
            return 1.0
        overall = 1 / np.median(np.sum(rows, 1))
        fitted = np.vstack([np.array(rows) * overall, PRIOR_WEIGHT * np.eye(len(PRIOR_SECONDS))])
        wanted = [1.0] * len(rows) + [PRIOR_WEIGHT] * len(PRIOR_SECONDS)
        scales: Array = overall * nnls(fitted, wanted)[0]
        return scales
