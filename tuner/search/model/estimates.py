"""Estimates final scores from a study's trials so far, pruned ones included."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy.special import ndtri

from trainables.common.data import Array
from trainables.common.objective import Objective
from tuner.results.events import Estimate
from tuner.results.record import StudyRecord
from tuner.results.trial_record import ACTIVE_STATES, TrialRecord
from tuner.search.model.features import Features
from tuner.search.model.gaussian_process import Data, GaussianProcess, fit
from tuner.space.space import Point

MIN_TRIALS = 4
MAX_TRIALS, ALWAYS_KEPT = 200, 50  # the time of a prediction grows with the cube of the trials
REFIT_GROWTH = 1.5  # the parameters are fitted again when the trials have grown by this factor
FLOOR_QUANTILE = 0.15  # how bad a bad score is says little about where the good ones are
RANK_SHARE = 0.35  # of the scale, so that close scores at the top stay apart beside wild ones
MAX_WARM = 100
WARM_SHARE = 0.3  # a trial of another study says about as much as an early score of this one
OPTIMISM = 3.0  # deviations


@dataclass(frozen=True)
class Posterior:
    """What the trials so far say of final scores, on average over seeds."""

    process: GaussianProcess
    features: Features
    standardised: Array
    keys: Array
    """The observations on both scales, in ascending order."""

    @property
    def observed(self) -> set[int]:
        """The trials that it was fitted to."""
        return set(self.process.trials.tolist())

    def promise(self, points: Sequence[Point]) -> list[float]:
        """An optimistic standardised score for each untried point."""
        mean, deviation = self.process.predict(self.features(points), np.full(len(points), -1))
        return [float(one) for one in mean + OPTIMISM * deviation]

    def means(self, trials: Sequence[TrialRecord]) -> dict[int, float]:
        """Standardised, by trial."""
        means = self.process.mean(*self._inputs(trials))
        return {trial.id: float(mean) for trial, mean in zip(trials, means, strict=True)}

    def estimates(self, trials: Sequence[TrialRecord], objective: Objective) -> dict[int, Estimate]:
        """A baseline outside the space has no neighbours, so its own score serves."""
        means, deviations = self.process.predict(*self._inputs(trials))
        low, mean, high = (
            np.interp(means + side * deviations, self.standardised, self.keys)
            for side in (-1, 0, 1)
        )
        spreads = ((high - low) / 2).tolist()
        return {
            trial.id: Estimate(own, spread)
            if trial.point
            else Estimate(objective.key(trial.smoothed_score), max(spreads))
            for trial, own, spread in zip(trials, mean.tolist(), spreads, strict=True)
        }

    def _inputs(self, trials: Sequence[TrialRecord]) -> tuple[Array, Array]:
        return self.features([one.point for one in trials]), np.array([one.id for one in trials])


class ScoreModel:
    """Depends on the record alone, so a resumed study has no state to restore."""

    def __init__(self, record: StudyRecord, warm_start: Sequence[tuple[Point, float]] = ()) -> None:
        """`warm_start` has points of earlier studies with their quantiles, where 0 is the best."""
        self._record, self._features = record, Features(record.study)
        self._parameters: tuple[bytes, Array] | None = None
        best_first = sorted(warm_start, key=lambda pair: pair[1])
        kept = best_first[:: math.ceil(len(best_first) / MAX_WARM) or 1]
        self._warm = Data(
            self._features([point for point, _ in kept]),
            self._features.binary,
            -2 - np.arange(len(kept)),
            np.full(len(kept), WARM_SHARE),
            -ndtri([quantile for _, quantile in kept]),
        )

    def posterior(self) -> Posterior | None:
        """None while there is too little evidence, or all scores are the same."""
        ended = [trial for trial in self._record.trials if is_evidence(trial)]
        own, keys = self._observed(ended)
        if (
            len(ended) * bool(own) + len(self._warm.trials) < MIN_TRIALS
            or not self._warm.binary.size
        ):
            return None
        refits = math.floor(math.log(max(len(ended), 1) / MIN_TRIALS, REFIT_GROWTH))
        early = self._with_warm(
            self._observed(ended[: int(MIN_TRIALS * REFIT_GROWTH**refits)])[0] or own
        )
        digest = b"".join(array.tobytes() for array in early)
        if self._parameters is None or self._parameters[0] != digest:
            self._parameters = digest, fit(early)
        process = GaussianProcess(self._with_warm(own), self._parameters[1])
        return Posterior(process, self._features, np.sort(own.scores if own else []), np.sort(keys))

    def _with_warm(self, own: Data | None) -> Data:
        if own is None:
            return self._warm
        joined = Data(*map(np.concatenate, zip(own, self._warm, strict=True)))
        return joined._replace(binary=own.binary)

    def _observed(self, trials: list[TrialRecord]) -> tuple[Data | None, Array]:
        """Each trial's last score, and its score at the first rung. None if all are equal."""
        steps = self._record.study["steps"]
        first_rung = min((trial.rung for trial in trials if trial.rung), default=steps)
        rows = []
        for trial in self._thinned(trials):
            early = next((at for at, _ in trial.curve if at >= first_rung), trial.steps)
            if early < trial.steps and (key := self._key_at(trial, early)) > -math.inf:
                rows.append((trial, early / steps, key))
            share = 1.0 if trial.has_outcome else trial.steps / steps
            rows.append((trial, share, -math.inf if trial.has_failed else self._last_key(trial)))
        keys = np.array([key for _, _, key in rows])
        finite = keys[np.isfinite(keys)]
        if not finite.size or finite.min() == finite.max():
            return None, finite
        keys, (observed, shares, _) = np.maximum(keys, finite.min()), zip(*rows, strict=True)
        features = self._features([trial.point for trial in observed])
        numbers = np.array([trial.id for trial in observed])
        data = Data(features, self._features.binary, numbers, np.array(shares), _standardised(keys))
        return data, keys

    def _key_at(self, trial: TrialRecord, steps: int) -> float:
        """What is modelled, where higher is better, or -inf for no value."""
        return self._record.objective.key(trial.smoothed_score_at(steps))

    def _last_key(self, trial: TrialRecord) -> float:
        return self._record.objective.key(trial.smoothed_score)

    def _thinned(self, trials: list[TrialRecord]) -> list[TrialRecord]:
        """The best and the latest."""
        if len(trials) <= MAX_TRIALS:
            return trials
        numbers = {trial.id for trial in trials}
        best = islice((one for one in self._record.best_trials() if one.id in numbers), ALWAYS_KEPT)
        kept = {trial.id for trial in (*best, *trials[ALWAYS_KEPT - MAX_TRIALS :])}
        return [trial for trial in trials if trial.id in kept]


def is_evidence(trial: TrialRecord) -> bool:
    ended = trial.state not in ACTIVE_STATES and not (trial.interrupted or trial.set_aside)
    return ended and bool(trial.point) and (trial.has_failed or trial.score is not None)


def _standardised(keys: Array) -> Array:
    ordered = np.sort(keys)
    places = sum(np.searchsorted(ordered, keys, side) for side in ("left", "right"))
    floored = np.maximum(keys, ordered[int(FLOOR_QUANTILE * len(keys))])
    by_rank = ndtri(np.asarray(places) / 2 / len(keys))
    return _unit((1 - RANK_SHARE) * _unit(floored) + RANK_SHARE * by_rank)


def _unit(values: Array) -> Array:
    scaled = values / (abs(values).max() or 1)  # the squares of huge scores would overflow
    return np.asarray((scaled - scaled.mean()) / (scaled.std() or 1))
