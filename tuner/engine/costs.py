"""How long a configuration would take to train, learned from the trials so far."""

import math
from collections import deque
from collections.abc import Callable
from functools import partial

import numpy as np

from trainables.common.data import Array
from trainables.training.probe import Probed, Work
from tuner.results.trial_record import TrialRecord
from tuner.search.model.features import Features
from tuner.space.space import Point

# Seconds for a trial, a step, an update, a multiplication and a weight, on one common core.
PRIOR_SECONDS = np.array([0.1, 50e-6, 60e-6, 1.3e-10, 3e-9])
PRIOR_WEIGHT = 0.05  # a trial has weight 1, so the prior decides only what the trials leave open
MAX_TRIALS_MODELLED = 64
RIDGE = 0.05  # for the effects of keys on the logarithm of the time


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
        return partial(_seconds, PRIOR_SECONDS * self._scales())

    def by_point(self, features: Features) -> Callable[[Probed, Point | None], float]:
        """`model`, corrected by the searched keys, whose work it may not know of.

        It knows nothing of a user's trainer, or of how an option slows a simulator.
        """
        timed, shares = zip(*rows, strict=True) if (rows := self._timed()) else ((), ())
        scales = np.ones(len(PRIOR_SECONDS)) * self._scales()
        seconds = partial(_seconds, PRIOR_SECONDS * scales)
        if len(timed) < 2:
            return lambda probed, _: seconds(probed)
        errors, inputs = -np.log(np.array(shares) @ scales), features([one.point for one in timed])
        centre = inputs.mean(0)
        gram = (inputs - centre).T @ (inputs - centre) + RIDGE * np.eye(len(centre))
        slopes = np.linalg.solve(gram, (inputs - centre).T @ errors)
        offset = errors.mean() - centre @ slopes
        return lambda probed, point: (
            seconds(probed) * math.exp(offset + features([point])[0] @ slopes)
        )

    def _timed(self) -> list[tuple[TrialRecord, Array]]:
        """Each trial that has reported, with the prior's seconds as shares of its own."""
        rows = []
        for trial, work, first in self._followed:
            if trial.steps and (wall := trial.wall - trial.compile_seconds) > 0:
                steps = trial.config["steps"]
                learning = max(0, trial.steps - first) / max(1, steps - first)
                shares = np.array([1, trial.steps / steps, learning, learning, learning])
                rows.append((trial, PRIOR_SECONDS * shares * (1, *work) / wall))
        return rows

    def _scales(self) -> Array | float:
        from scipy.optimize import nnls

        if not (rows := [shares for _, shares in self._timed()]):
            return 1.0
        overall = 1 / np.median(np.sum(rows, 1))
        fitted = np.vstack([np.array(rows) * overall, PRIOR_WEIGHT * np.eye(len(PRIOR_SECONDS))])
        wanted = [1.0] * len(rows) + [PRIOR_WEIGHT] * len(PRIOR_SECONDS)
        scales: Array = overall * nnls(fitted, wanted)[0]
        return scales


def _seconds(prices: Array, probed: Probed) -> float:
    return float(prices @ (1, *probed.work))
